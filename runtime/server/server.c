// The main function of the program that -verify links with an artifact for another platform. It holds one instance, and
// answers requests on its standard streams.
#include "protocol.h"

#include <fcntl.h>
#include <nncc/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef _WIN32
#include <io.h>
#endif

extern const nncc_program *const nncc_artifact;

static nncc_model *model;
static int input = STDIN_FILENO, output = STDOUT_FILENO;

static void open_streams(void) {
#if defined(_WIN32)
  _setmode(input, _O_BINARY);
  _setmode(output, _O_BINARY);
#elif defined(__PICOLIBC__) // semihosting's name for them
  input = open(":tt", O_RDONLY);
  output = open(":tt", O_WRONLY | O_TRUNC);
#endif
}

static void *allocate(size_t bytes) {
  void *memory = calloc(1, bytes + 1);
  if (!memory) {
    fprintf(stderr, "this platform has too little memory for the model: %zu more bytes are needed\n", bytes);
    exit(1);
  }
  return memory;
}

static void *receive(void *data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    ssize_t count = read(input, (char *)data + done, bytes - done);
    if (count <= 0)
      exit(1);
    done += (size_t)count;
  }
  return data;
}

static void send(const void *data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    ssize_t count = write(output, (const char *)data + done, bytes - done);
    if (count <= 0)
      exit(1);
    done += (size_t)count;
  }
}

static void reply(nncc_status status, const char *text) {
  Reply answer = {.mark = REPLY_MARK, .status = status};
  snprintf(answer.text, sizeof answer.text, "%s", status == NNCC_OK ? text : nncc_error());
  send(&answer, sizeof answer);
}

// In supplied memory, as a platform may have no other. Only code for a GPU has no such size.
static void create(const Request *request) {
  static char *memory;
  nncc_options options = NNCC_OPTIONS_INIT;
  options.seed = (uint64_t)request->numbers[0];
  options.threads = request->numbers[1];
  if (nncc_memory_bytes(nncc_artifact, options.threads ? options.threads : 1, &options.memory_bytes) == NNCC_OK) {
    memory = allocate(options.memory_bytes + NNCC_MEMORY_ALIGNMENT);
    options.memory = memory + -(uintptr_t)memory % NNCC_MEMORY_ALIGNMENT;
  }
  nncc_status status = nncc_create(nncc_artifact, &options, &model);
  reply(status, model ? nncc_info(model)->processor : "");
}

static void move_variable(const Request *request, const char *name) {
  size_t bytes = (size_t)request->numbers[0];
  void *data = allocate(bytes);
  if (request->kind == REQUEST_SET) {
    reply(nncc_set(model, name, receive(data, bytes), bytes), "");
  } else {
    reply(nncc_get(model, name, data, bytes), "");
    send(data, bytes);
  }
  free(data);
}

static void call(const Request *request, const nncc_function_info *function) {
  int inputs = function->input_count, count = inputs + function->output_count;
  void *arguments[count + 1];
  int64_t bytes[count + 1];
  for (int a = 0; a < count; a++) {
    receive(&bytes[a], sizeof *bytes);
    arguments[a] = receive(allocate((size_t)bytes[a]), a < inputs ? (size_t)bytes[a] : 0);
  }
  reply(nncc_call_with_sizes(model, function->name, request->numbers[0], request->numbers + 1, function->size_count,
                             (const void *const *)arguments, inputs, arguments + inputs, function->output_count),
        "");
  for (int a = 0; a < count; a++) {
    send(arguments[a], a < inputs ? 0 : (size_t)bytes[a]);
    free(arguments[a]);
  }
}

int main(void) {
  open_streams();
  for (Request request = {0}; request.kind != REQUEST_CLOSE;) {
    receive(&request, sizeof request);
    char *name = receive(allocate((size_t)request.name_bytes), (size_t)request.name_bytes);
    switch (request.kind) {
    case REQUEST_CREATE: create(&request); break;
    case REQUEST_GET:
    case REQUEST_SET: move_variable(&request, name); break;
    case REQUEST_CALL: call(&request, nncc_find_function(model, name)); break;
    default: nncc_close(model);
    }
    free(name);
  }
  return 0;
}
