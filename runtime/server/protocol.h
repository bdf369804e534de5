// What nncc and a server say to each other, for -verify on another platform. Each request has one reply. Every platform
// is little-endian, and lays these structs out alike.
#ifndef NNCC_RUNTIME_SERVER_PROTOCOL_H
#define NNCC_RUNTIME_SERVER_PROTOCOL_H

#include <nncc/abi.h>

// After a request comes its name, with a NUL.
enum {
  REQUEST_CREATE, // the numbers are the seed and the threads; the reply's text names the processor
  REQUEST_GET,    // the number is the variable's bytes, which follow the reply
  REQUEST_SET,    // the same, but they follow the name
  // The numbers are the rows and the dynamic sizes. For each argument there follows an int64_t with its bytes, and for
  // an input those bytes. The outputs follow the reply.
  REQUEST_CALL,
  REQUEST_CLOSE, // has no reply
};

typedef struct {
  int64_t kind, name_bytes;
  int64_t numbers[1 + NNCC_ABI_MAX_DYNAMIC];
} Request;

enum { REPLY_MARK = 0x7ebc0a01 }; // is no text

typedef struct {
  int32_t mark, status;
  char text[1024]; // the error message, after a failure
} Reply;

#endif
