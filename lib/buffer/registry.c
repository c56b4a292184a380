/* Tables of the whole process. Users hold tokens and not pointers, so a buffer that has been freed
 * is always recognised, in a view too, even after its memory has found another owner. */
#include "buffer.h"

#include "base/lock.h"

#include <stdlib.h>

/* A token is the number of its slot, below a count of that slot's uses. Vacant slots wait in line,
 * so that they remember their last holder for a while. */
enum { SLOT_BITS = 28, LEAST_VACANT = 256 };

typedef struct slot {
  uint64_t token;
  buffer_state *holder;
  ledger *ledger;
  uint64_t opening;
  uint32_t next_vacant;
} slot;

static slot *slots;
static uint32_t slot_count, slot_capacity, vacant_count, first_vacant, last_vacant;

static slot *slot_of(uint64_t token) {
  const uint64_t index = token & low_bits(SLOT_BITS);
  return index < slot_count && slots[index].token == token ? &slots[index] : NULL;
}

static slot *take_slot(void) {
  if (vacant_count > LEAST_VACANT) {
    slot *oldest = &slots[first_vacant];
    first_vacant = oldest->next_vacant;
    vacant_count--;
    return oldest;
  }
  if (slot_count == slot_capacity) {
    const uint32_t capacity = GREATER(2 * slot_capacity, 4U * LEAST_VACANT);
    slot *grown = capacity > 1U << SLOT_BITS ? NULL : realloc(slots, capacity * sizeof *slots);
    if (!grown) return NULL;
    slots = grown;
    slot_capacity = capacity;
  }
  slots[slot_count].token = slot_count;
  return &slots[slot_count++];
}

uint64_t issue_token(buffer_state *b) {
  lock_process();
  slot *s = take_slot();
  const uint64_t token = s ? s->token + (UINT64_C(1) << SLOT_BITS) : 0;
  if (s) *s = (slot){token, b, b->ledger, b->ledger->opening};
  unlock_process();
  return token;
}

void revoke_token(uint64_t token) {
  lock_process();
  slot *s = slot_of(token);
  if (s && s->holder) {
    const uint32_t index = (uint32_t)(s - slots);
    s->holder = NULL;
    if (vacant_count++)
      slots[last_vacant].next_vacant = index;
    else
      first_vacant = index;
    last_vacant = index;
  }
  unlock_process();
}

static slot look_up(uint64_t token) {
  lock_process();
  const slot *s = slot_of(token);
  const slot found = s ? *s : (slot){0};
  unlock_process();
  return found;
}

buffer_state *holder_of(uint64_t token) {
  return token ? look_up(token).holder : NULL;
}

ledger *former_ledger_of(uint64_t token) {
  const slot s = look_up(token);
  return s.ledger && s.ledger->is_open && s.ledger->opening == s.opening ? s.ledger : NULL;
}

devbuf_status find_buffer(const devbuf_buffer *buffer, buffer_state **found) {
  REQUIRE_POINTER(buffer);
  *found = holder_of((uintptr_t)buffer);
  REQUIRE(*found, "the buffer has been freed, or its device closed");
  return DEVBUF_OK;
}

devbuf_status find_unowned_buffer(const devbuf_buffer *buffer, buffer_state **found) {
  TRY(find_buffer(buffer, found));
  REQUIRE(!(*found)->owner, "%s belongs to a case, which sizes, freezes and frees it",
          QUOTED_NAME(*found));
  return DEVBUF_OK;
}

static int64_t tag_users[POISON_TAGS];

int take_tag(int first) {
  lock_process();
  int best = first % POISON_TAGS;
  for (int k = 1; k < POISON_TAGS && tag_users[best]; k++) {
    const int tag = (first + k) % POISON_TAGS;
    if (tag_users[tag] < tag_users[best]) best = tag;
  }
  tag_users[best]++;
  unlock_process();
  return best;
}

void give_tag(int tag) {
  lock_process();
  tag_users[tag]--;
  unlock_process();
}
