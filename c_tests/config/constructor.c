// A library whose constructor, which holds the loader's lock, waits for a thread that uses config.

#include <pthread.h>
#include <string.h>

#include "keel.h"

bool config_worked;

static void* use_config(void* unused) {
  const keel_config_value global = {.type = KEEL_CONFIG_TYPE_STRING, .string = "global"};
  const keel_config_value local = {.type = KEEL_CONFIG_TYPE_TEXT, .string = "local"};
  const keel_config_options options = {
      .size = sizeof options, .flags = KEEL_CONFIG_REGISTER, .env = "KEEL_TEST_ABSENT"};
  const char* const choices[] = {"a"};
  const keel_config_options enum_options = {
      .size = sizeof enum_options, .choices = choices, .choice_count = 1};
  const keel_config_value first = {.type = KEEL_CONFIG_TYPE_ENUM};
  keel_config *string = NULL, *choice = NULL;
  keel_config_scope* scope = NULL;
  keel_config_value read = {0};
  config_worked = !keel_config_new("string", &global, &options, &string) &&
                  !keel_config_new("choice", &first, &enum_options, &choice) &&
                  !keel_config_set_global(string, &global) &&
                  !keel_config_scope_new(string, &local, &scope) &&
                  !keel_config_get_global(string, &read) && strcmp(read.string, "global") == 0;
  keel_config_value_clear(&read);
  keel_config_scope_free(scope);
  keel_config_free(string);
  keel_config_free(choice);
  return unused;
}

__attribute__((constructor)) static void on_load(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, use_config, NULL) == 0) pthread_join(thread, NULL);
}
