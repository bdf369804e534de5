import unittest

import nncc
import numpy as np
from artifacts import artifact
from numpy.testing import assert_array_equal

SEEDS = (3, 4, 5)


class Groups(unittest.TestCase):
    def setUp(self):
        self.group = nncc.load_many(artifact("mlp_small"), SEEDS)
        self.alone = [nncc.load(artifact("mlp_small"), seed=seed) for seed in SEEDS]
        self.x = np.random.default_rng(0).uniform(-1, 1, (len(SEEDS), 70, 2))
        self.y = (self.x[..., 0] < 0).astype(np.int32)

    def test_each_model_gets_what_it_gets_alone(self):
        x, y = self.x, self.y
        losses = self.group.call("train_step", x[0, :5], y[0, :5])
        histories = self.group.fit("train_step", x, y=y, each=True, epochs=3, shuffle=True)
        logits = self.group.evaluate("predict", x[1])
        for k, model in enumerate(self.alone):
            self.assertEqual(losses[k], model.train_step(x[0, :5], y[0, :5]))
            self.assertEqual(histories[k], model.fit("train_step", x[k], y[k], epochs=3, shuffle=True))
            assert_array_equal(logits[k], model.evaluate("predict", x[1]))
            assert_array_equal(logits[k][:32], self.group[k].predict(x[1, :32]))

    def test_the_others_finish_when_one_fails(self):
        self.x[1, 40] = np.nan
        with self.assertRaisesRegex(nncc.GroupError, "instance 1: .* 1 of 3 instances failed") as caught:
            self.group.fit("train_step", self.x, self.y, each=True, epochs=2)
        self.assertEqual(caught.exception.statuses, [0, 8, 0])
        self.assertEqual(caught.exception.results[2], self.alone[2].fit("train_step", self.x[2], self.y[2], epochs=2))
        with self.assertRaises(nncc.GroupError) as caught:
            self.group.call("train_step", self.x[:, :1], [[0], [1], [9]], each=True)
        self.assertEqual([result is None for result in caught.exception.results], [False, False, True])

    def test_mistakes_are_refused(self):
        with self.assertRaisesRegex(ValueError, "needs 3 entries, but one has 2"):
            self.group.call("predict", self.x[:2, :4], each=True)
        with self.assertRaisesRegex(ValueError, "the same number of rows"):
            self.group.call("predict", [self.x[0, :n] for n in (1, 2, 2)], each=True)
        with self.assertRaisesRegex(nncc.Error, "in the list twice"):
            nncc.Group([self.group[0]] * 2).call("predict", self.x[0, :1])
        self.group[2].close()
        with self.assertRaisesRegex(ValueError, "closed"):
            self.group.call("predict", self.x[0, :1])
