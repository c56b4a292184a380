/* Child processes, and a directory for their files. */
#ifndef TEST_CHILD_H
#define TEST_CHILD_H

typedef struct child {
  int status; /* as a shell gives it */
  char output[32768];
} child;

/* Runs a shell command, in which $self is this program, and collects both of its streams. */
void run_child(child *result, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A new, empty directory, which the runner removes after the test. Commands know it as $scratch. */
const char *make_scratch(void);
void remove_scratch(void);

#endif
