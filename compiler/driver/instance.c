#include "driver/instance.h"

#include "reference/reference.h"
#include "server/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct Instance {
  nncc_model *model; // or NULL, if a server has it
  const char *processor;

  const char *emulator;
  pid_t server;
  FILE *requests, *replies;
  Reply reply; // the latest
};

// The server

static _Noreturn void report_loss(const Instance *instance) {
  fatal("-verify got no answer from the program under %s; it has crashed, or cannot run there", instance->emulator);
}

static void send(const Instance *instance, const void *data, size_t bytes) {
  if (fwrite(data, 1, bytes, instance->requests) != bytes)
    report_loss(instance);
}

static void receive(const Instance *instance, void *data, size_t bytes) {
  if (fflush(instance->requests) != 0 || fread(data, 1, bytes, instance->replies) != bytes)
    report_loss(instance);
}

static void send_request(const Instance *instance, Request request, const char *name) {
  request.name_bytes = (int64_t)strlen(name) + 1;
  send(instance, &request, sizeof request);
  send(instance, name, (size_t)request.name_bytes);
}

static nncc_status receive_status(Instance *instance) {
  Reply *reply = &instance->reply;
  receive(instance, &reply->mark, sizeof reply->mark);
  if (reply->mark != REPLY_MARK)
    fatal("%s writes text of its own to standard output, where -verify needs the program's", instance->emulator);
  receive(instance, &reply->status, sizeof *reply - sizeof reply->mark);
  return (nncc_status)reply->status;
}

static void start_server(Arena *arena, Instance *instance, Words command) {
  int requests[2], replies[2];
  if (pipe2(requests, O_CLOEXEC) != 0 || pipe2(replies, O_CLOEXEC) != 0)
    fatal("cannot make a pipe: %s", strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, requests[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, replies[1], STDOUT_FILENO);
  PUSH(arena, command, NULL);
  instance->emulator = command.items[0];
  int error =
      posix_spawnp(&instance->server, instance->emulator, &actions, NULL, (char *const *)command.items, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(requests[0]);
  close(replies[1]);
  instance->requests = fdopen(requests[1], "w");
  instance->replies = fdopen(replies[0], "r");
  if (error || !instance->requests || !instance->replies)
    fatal("cannot run the emulator %s: %s", instance->emulator, strerror(error ? error : errno));
  signal(SIGPIPE, SIG_IGN); // a write then fails, with a message
}

// Instances

static Instance *check_started(Instance *instance, nncc_status status) {
  if (status != NNCC_OK)
    fatal("-verify cannot run the code here: %s", instance_error(instance));
  return instance;
}

Instance *open_instance(Arena *arena, const char *artifact, int64_t seed, int threads) {
  Instance *instance = NEW(arena, Instance);
  nncc_options options = NNCC_OPTIONS_INIT;
  options.seed = (uint64_t)seed;
  options.threads = threads;
  check_started(instance, nncc_open(artifact, &options, &instance->model));
  instance->processor = nncc_info(instance->model)->processor;
  return instance;
}

Instance *serve_instance(Arena *arena, Words command, int64_t seed, int threads) {
  Instance *instance = NEW(arena, Instance);
  start_server(arena, instance, command);
  send_request(instance, (Request){REQUEST_CREATE, .numbers = {seed, threads}}, "");
  check_started(instance, receive_status(instance));
  instance->processor = arena_format(arena, "%s", instance->reply.text);
  return instance;
}

void close_instance(Instance *instance) {
  nncc_close(instance->model);
  if (!instance->server)
    return;
  send_request(instance, (Request){.kind = REQUEST_CLOSE}, "");
  fclose(instance->requests);
  fclose(instance->replies);
  waitpid(instance->server, NULL, 0);
}

const char *instance_processor(const Instance *instance) { return instance->processor; }
const char *instance_error(const Instance *instance) { return instance->server ? instance->reply.text : nncc_error(); }

static size_t bytes_of(const Variable *variable) { return dense_bytes(variable->type, &variable->shape, with_rows(0)); }

nncc_status instance_get(Instance *instance, const Variable *variable, void *data) {
  if (instance->model)
    return nncc_get(instance->model, variable->name, data, bytes_of(variable));
  send_request(instance, (Request){REQUEST_GET, .numbers = {(int64_t)bytes_of(variable)}}, variable->name);
  receive_status(instance);
  receive(instance, data, bytes_of(variable));
  return (nncc_status)instance->reply.status;
}

nncc_status instance_set(Instance *instance, const Variable *variable, const void *data) {
  if (instance->model)
    return nncc_set(instance->model, variable->name, data, bytes_of(variable));
  send_request(instance, (Request){REQUEST_SET, .numbers = {(int64_t)bytes_of(variable)}}, variable->name);
  send(instance, data, bytes_of(variable));
  return receive_status(instance);
}

nncc_status instance_call(Instance *instance, const Graph *function, Sizes sizes, void *const *arguments) {
  int inputs = function->inputs.count, outputs = count_public_outputs(function);
  if (instance->model)
    return nncc_call_with_sizes(instance->model, function->name, sizes.rows, sizes.dynamic,
                                function->sizes->dynamic.count, (const void *const *)arguments, inputs,
                                arguments + inputs, outputs);
  Request request = {REQUEST_CALL, .numbers = {sizes.rows}};
  memcpy(request.numbers + 1, sizes.dynamic, sizeof sizes.dynamic);
  send_request(instance, request, function->name);
  int64_t bytes[inputs + outputs + 1];
  for (int a = 0; a < inputs + outputs; a++) {
    const Argument *argument = a < inputs ? function->inputs.items[a] : function->outputs.items[a - inputs];
    bytes[a] = (int64_t)dense_bytes(argument->type, &argument->shape, sizes);
    send(instance, &bytes[a], sizeof *bytes);
    send(instance, arguments[a], a < inputs ? (size_t)bytes[a] : 0);
  }
  receive_status(instance);
  for (int a = inputs; a < inputs + outputs; a++)
    receive(instance, arguments[a], (size_t)bytes[a]);
  return (nncc_status)instance->reply.status;
}
