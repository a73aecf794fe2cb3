// Runs a function of the test program while the dynamic loader's lock is held.

void while_loading(void);

__attribute__((constructor)) static void on_load(void) { while_loading(); }
