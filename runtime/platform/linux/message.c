#include "platform/error.h"
#include "system.h"

char *message_buffer(void) {
  static _Thread_local char message[MAX_MESSAGE_BYTES];
  return message;
}
