/* What is left when a kernel's fault kills the process: a segmentation fault on the CPU, or an
 * abort by a GPU's runtime. */
#include "state.h"

#include "base/lock.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void append_scene(text *t, const devbuf_case *c) {
  append_trial(t, c);
  for (const member *m = c->members; m; m = m->next) {
    const placement *at = &m->buffer->at;
    append_text(t, "\n  buffer  %s lies from %p to %p", QUOTED_NAME(m->buffer), (void *)at->low,
                (void *)(at->low + at->bytes));
  }
  append_text(t, "\n  ");
  append_seed(t, &c->rng.seed, c->rng.salt);
}

static void leave_words(const text *words) {
  const size_t length = LESSER(words->length, words->size - 1);
  (void)!write(STDERR_FILENO, words->data, length);
  const char *directory = getenv("DEVBUF_DUMP_DIR");
  if (!directory || !*directory) return;
  char path[PATH_MAX];
  append_text(&(text){path, sizeof path, 0}, "%s/fault-%d.log", directory, (int)getpid());
  mkdir(directory, 0777);
  const int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) return;
  (void)!write(file, words->data, length);
  close(file);
}

enum { SIGNALS = 3 };
static const int signals[SIGNALS] = {SIGSEGV, SIGBUS, SIGABRT};
static struct sigaction earlier[SIGNALS];
static int watchers;

/* The earlier handler gets the signal next: a fault comes again, and any other is raised again. */
static void on_signal(int signal_number, siginfo_t *about, void *context) {
  (void)context;
  static char words[ERROR_TEXT];
  text t = {words, sizeof words, 0};
  const bool is_fault = about->si_code > 0;
  for (const devbuf_case *c = first_open_case(); c; c = c->next) {
    if (!c->is_running) continue;
    if (is_fault)
      append_text(&t, "devbuf: a fault at %p", about->si_addr);
    else
      append_text(&t, "devbuf: an abort");
    append_text(&t, " in a case on %s", device_name(c->device));
    if (c->site.test) append_text(&t, ", in "), append_quoted(&t, c->site.test);
    append_scene(&t, c);
    if (c->status) append_text(&t, "\n  after   %s", c->message);
    append_text(&t, "\n");
  }
  if (t.length) leave_words(&t);
  for (int i = 0; i < SIGNALS; i++)
    if (signals[i] == signal_number) sigaction(signal_number, &earlier[i], NULL);
  if (!is_fault) raise(signal_number);
}

void watch_for_faults(void) {
  const struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
  lock_process();
  for (int i = 0; i < SIGNALS && !watchers; i++) sigaction(signals[i], &ours, &earlier[i]);
  watchers++;
  unlock_process();
}

/* A handler that someone has set since, as test frameworks do, stays. */
void stop_watching_for_faults(void) {
  lock_process();
  watchers--;
  for (int i = 0; i < SIGNALS && !watchers; i++) {
    struct sigaction replaced;
    sigaction(signals[i], &earlier[i], &replaced);
    if (replaced.sa_sigaction != on_signal) sigaction(signals[i], &replaced, NULL);
  }
  unlock_process();
}
