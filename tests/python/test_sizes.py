import unittest

import nncc
import numpy as np
from artifacts import artifact
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(42, dtype=np.float32).reshape(6, 7)


class Sizes(unittest.TestCase):
    def setUp(self):
        self.model = nncc.load(artifact("lengths"))

    def test_sizes_come_from_the_arrays_or_a_keyword(self):
        assert_array_equal(self.model.train_step(X[:2, :3]).error, X[:2, :3].ravel())
        assert_array_equal(self.model.send([5, 6, 7], [2, 2, 0, 1]), [7, 7, 5, 6])
        assert_array_equal(self.model.count(length=4), [0, 1, 2])
        self.assertEqual(self.model.count.sizes, {"length": range(2, 11)})

    def test_runs_and_groups_find_them_too(self):
        self.model.fit("train_step", X)
        assert_allclose(self.model.evaluate("train_step", X[:, :5]).error, X[:, :5].ravel() - X[4:].mean(), atol=1e-4)
        with nncc.load_many(artifact("lengths"), (1, 2)) as group:
            group.fit("train_step", [X, 2 * X], each=True)
            for factor, result in enumerate(group.call("train_step", np.zeros((1, 2))), 1):
                assert_allclose(result.error, [-factor * X[4:].mean()] * 2, rtol=1e-5)
            with self.assertRaisesRegex(ValueError, "the same"):
                group.call("train_step", [X[:1, :2], X[:1, :3]], each=True)

    def test_mistakes_are_refused(self):
        with self.assertRaisesRegex(ValueError, "takes a length from 1 to 10, but got 11"):
            self.model.train_step(np.zeros((1, 11)))
        with self.assertRaisesRegex(ValueError, "length 3"):
            self.model.train_step(X[:2], length=3)
        with self.assertRaisesRegex(TypeError, "needs length="):
            self.model.count()
        with self.assertRaisesRegex(nncc.Error, "senders"):
            self.model.send([5, 6, 7], [3])
