// The backend gives this file to cffi too, so it holds plain declarations only.

// What the bodies of one call from Python pass through. It is the `data` of the functions below.
typedef struct {
  // The real callbacks, and their own data.
  void* body;
  void* combine;
  void* data;
  // Once it is set, bodies fail without running.
  int is_stopped;
  // If it is not NULL, the thread `poller` calls it between bodies, to run signal handlers.
  void (*poll)(void);
  unsigned long poller;
  int64_t poll_at;
} gate;

int gate_task(int id, keel_parallel_env* env, void* data);
int gate_range(int64_t begin, int64_t end, int slot, void* data);
int gate_tile(const int64_t* begin, const int64_t* end, int slot, void* data);
int gate_fold(int64_t begin, int64_t end, int slot, void* value, void* data);
int gate_combine(void* value, const void* next, void* data);
void gate_visit(const char* path, const char* reason, void* data);
