// A short, seeded run of libFuzzer over every reader. NNCC_FUZZ_RUNS makes it longer.
#include "files.h"

#include <stdlib.h>
#include <sys/stat.h>

START_TEST(mutated_files_are_read_or_refused) {
  // Each starts with the tensor and the selector, as fuzz/readers.c takes them.
  const Bytes seeds[] = {
      joined(LITERAL("\0\n"), plain_npy("<f8", "2, 2", ARRAY(double, 1, 0.5, -3, 1e30))),
      joined(LITERAL("\x13\n"),
             npy_bytes(2, "{'descr':'>i2','fortran_order':True,'shape':(1,2,2)}", ARRAY(int16_t, 1, 2, 3, 4))),
      LITERAL("\3\n\0\0\x08\2\0\0\0\1\0\0\0\2\7\x08"),
      joined(LITERAL("\7b\n"), safetensors_bytes("{\"__metadata__\":{\"k\":\"v\"},"
                                                 "\"a\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]},"
                                                 "\"b\":{\"dtype\":\"F16\",\"shape\":[2],\"data_offsets\":[1,5]}}",
                                                 LITERAL("\1\0\x3c\0\x40"))),
      LITERAL("\0b..,^c\nTitle\n\n,a,b,c,\"d,\"\"e\"\r\n0,x,1.5e3,NA,TRUE\r\n1,y,\"1,234\",,-inf\r\n"),
      LITERAL("\5#1,2-2,decimal=comma,skip=1\n\nsep=;\n1.234,5;2\n\u00a03;\u22124\n"),
      joined(LITERAL("\x08y\n"),
             npz_bytes(1, (const char *[]){"y"}, (Bytes[]){plain_npy("<U1", "2,", ARRAY(int, 'b', 'a'))}, false)),
      joined(LITERAL("\x08"
                     "classes=yes\n"),
             plain_npy("|S2", "2,",
                       LITERAL("b\0"
                               "12"))),
      LITERAL("\1b,a\n\"a\" \"b\"\n\"1\" cat dog\n\"2\" Dog 1\n"),
      LITERAL("\0headerrows=2,encoding=latin1\n,a,a\n,1,2\nx,3,4\ny,1,2\nz,4,6\n"),
      LITERAL("\0\n# a b\n1.0e+00 2\n3 4\n# end\n"),
      LITERAL("\x16header=no,separator=space\n0 1\n2 3\n4 5\n"),
      LITERAL("\x08\n\xff\xfey\0\n\0"
              "1\0\n\0"),
      LITERAL("\0\na\xe9\tb\n1'000\t1.234\nTotal\t0.5\n")};
  ck_assert_int_eq(mkdir("corpus", 0700), 0);
  for (int k = 0; k < COUNT_OF(seeds); k++)
    write_bytes(arena_format(test_arena(), "corpus/%d", k), seeds[k]);
  const char *runs = getenv("NNCC_FUZZ_RUNS") ? getenv("NNCC_FUZZ_RUNS") : "10000";
  Outcome outcome = RUN(FUZZER, "-seed=1", arena_format(test_arena(), "-runs=%s", runs), "-max_len=512", "-reload=0",
                        "-malloc_limit_mb=64", "-verbosity=0", "-print_final_stats=1", "corpus");
  succeeded(outcome);
  expect_contains(outcome.err, arena_format(test_arena(), "number_of_executed_units: %s\n", runs));
}
END_TEST

void add_fuzz_tests(TCase *tests) { tcase_add_test(tests, mutated_files_are_read_or_refused); }
