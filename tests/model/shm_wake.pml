/*
 * One shared-memory ring with its writer and its reader, as in src/link/shm/ring_ends.cpp. Each inline has
 * the name of its function there. The claim: when nothing more can happen, the writer has finished and the
 * reader has taken every record. So no wake-up is lost in either direction.
 *
 * Each side's stores wait in a buffer of its own and reach memory in order, at any later time, as on x86.
 * System calls order nothing. The further reordering of weaker processors is left to acquire and release,
 * which are not modelled. Nor is a third thread that takes a doorbell's byte and passes it on.
 * A nap is the same protocol, with another flag and a futex for the doorbell.
 *
 * Each WITHOUT_ macro takes one precaution away, and the claim must then fail.
 */

#define RECORDS 6
#define CAPACITY 3
#define REPORT_EVERY 2

#define WRITER 0
#define READER 1

/* The shared words. HEADERS counts the records whose header is set. */
#define HEADERS 0
#define RELEASED 1
#define STATE 2
#define WRITER_ASLEEP 3

/* Bits of STATE. */
#define ASLEEP 1
#define UNFENCED 2
#define ORDERABLE 4

byte memory[4];
chan buffer[2] = [4] of { byte, byte };
/* For each side and word: how many stores are in the buffer, and the newest of them. */
byte buffered[8];
byte newest[8];
bool doorbell[2];

bool may_unfence; /* True for a data ring, false for a control ring. */
byte sent, taken;
bool writer_finished;

#define load(word) (buffered[4 * me + word] > 0 -> newest[4 * me + word] : memory[word])

inline store(word, value) {
  atomic { buffer[me] ! word, value; buffered[4 * me + word]++; newest[4 * me + word] = value }
}

inline fence() { empty(buffer[me]) }

/* A locked instruction: it empties the buffer and works on memory. */
inline modify(word, value) {
  atomic { fence(); old = memory[word]; memory[word] = value }
}

inline sleep_until_rung() { doorbell[me] }

proctype drain(byte me) {
  byte word, value;
end:
  do
  :: atomic {
       buffer[me] ? word, value;
       memory[word] = value;
       buffered[4 * me + word]--;
       newest[4 * me + word] = (buffered[4 * me + word] > 0 -> newest[4 * me + word] : 0);
       word = 0;
       value = 0
     }
  od
}

inline announce() {
#ifndef WITHOUT_ANNOUNCE_FENCE
  fence();
#endif
  state = load(STATE);
  if
  :: state & ASLEEP ->
     modify(STATE, old & ~ASLEEP);
     if
     :: old & ASLEEP -> doorbell[READER] = true
     :: else
     fi
  :: state == 0 -> modify(STATE, old | ORDERABLE)
  :: !(state & ASLEEP) /* Or its process has not enrolled for barriers yet. */
  fi;
  atomic { state = 0; old = 0 }
}

#define fits (sent - credited < CAPACITY)

inline reserve() {
  if
  :: !fits -> credited = load(RELEASED)
  :: else
  fi;
#ifndef WITHOUT_ANNOUNCE_WHEN_FULL
  if
  :: !fits && (load(STATE) & ASLEEP) -> announce()
  :: else
  fi
#endif
}

inline commit() {
  sent++;
  store(HEADERS, sent);
  if
  :: load(STATE) != UNFENCED && !more -> announce()
  :: else
  fi
}

inline arm_writer() {
  doorbell[me] = false;
  store(WRITER_ASLEEP, 1);
#ifndef WITHOUT_WRITER_ARM_FENCE
  fence()
#endif
}

proctype writer(byte me) {
  byte credited, state, old;
  bool more;
  do
  :: sent < RECORDS ->
     do
     :: reserve();
        if
        :: fits -> break
        :: else
        fi;
        arm_writer();
        reserve();
        if
        :: fits -> break
        :: else -> sleep_until_rung()
        fi
     od;
     if
     :: more = true
     :: more = false
     fi;
     commit()
  :: more -> announce(); more = false /* A flush. */
  :: !more -> break                   /* It may fall silent after any send that promised no other. */
  od;
  writer_finished = true
}

inline report() {
  store(RELEASED, taken);
#ifndef WITHOUT_REPORT_FENCE
  fence();
#endif
  if
  :: load(WRITER_ASLEEP) ->
     modify(WRITER_ASLEEP, 0);
     if
     :: old -> doorbell[WRITER] = true
     :: else
     fi
  :: else
  fi;
  /* The code waits for four reports; here any may be the one. */
  if
  :: may_unfence && !unfenced ->
     modify(STATE, (old == ORDERABLE -> UNFENCED : old));
     unfenced = old == ORDERABLE
  :: true
  fi;
  old = 0
}

/* membarrier: a fence here, and then one at whatever point the writer has reached. */
inline fence_other_processes() {
  fence();
#ifndef WITHOUT_MEMBARRIER
  empty(buffer[WRITER])
#endif
}

inline arm_reader() {
  doorbell[me] = false;
  if
  :: !may_unfence -> modify(STATE, old | ASLEEP); old = 0
  :: else ->
     store(STATE, ASLEEP);
     if
     :: unfenced -> unfenced = false; fence_other_processes()
     :: else
     fi
  fi;
#ifndef WITHOUT_READER_ARM_FENCE
  fence()
#endif
}

proctype reader(byte me) {
  byte old;
  bool unfenced;
  do
  :: load(HEADERS) > taken ->
     taken++;
     if
     :: taken % REPORT_EVERY == 0 -> report()
     :: else
     fi
  :: else ->
     arm_reader();
     if
     :: load(HEADERS) > taken
     :: else ->
end:    sleep_until_rung()
     fi
  od
}

init {
  atomic {
    if
    :: may_unfence = true
    :: may_unfence = false
    fi;
    run drain(WRITER);
    run drain(READER);
    run writer(WRITER);
    run reader(READER)
  }
  timeout -> assert(writer_finished && taken == sent)
}
