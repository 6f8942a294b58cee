// The MPI library that the program has loaded, reached without its header.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "watch/record.h"

// Any argument of an MPI function: each is an integer or a pointer, and is passed in one word.
typedef uintptr_t Word;

// The bits of a word that hold a handle: all for Open MPI's pointers, 32 for MPICH's integers.
extern Word handle_mask __attribute__((visibility("hidden")));

// The definition that the program would have got without this library, or NULL.
void* find_next(const char* name);

// False if the library's handles and constants are not known. It may be called before MPI_Init.
bool recognise_library(void);

// These need MPI to be initialised.
void describe_library(struct WatchFile* file);
Word self_communicator(void);
// The world rank of each member, from malloc, or NULL.
int* world_ranks_of(Word comm, int* count);
bool is_null_communicator(Word comm);

static inline Word handle_at(Word array, uint32_t index) {
  return handle_mask == UINT32_MAX ? ((const uint32_t*)array)[index] : ((const Word*)array)[index];
}
