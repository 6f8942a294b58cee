// Writes a backtrace beside the record when the process crashes, and then lets it die.
#pragma once

// Does all that a signal handler may not do.
void prepare_for_crashes(const char* record_path);

// For after MPI_Init: Open MPI leaves out its own handler if it finds another.
void catch_crashes(void);

// The handler needs a stack of its own to run after an overflow. These are for the calling thread.
void add_signal_stack(void);
void remove_signal_stack(void);
