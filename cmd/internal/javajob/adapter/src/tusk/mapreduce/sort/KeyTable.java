package tusk.mapreduce.sort;

import static tusk.mapreduce.sort.RecordPages.KEY_LENGTH;
import static tusk.mapreduce.sort.RecordPages.NEXT;
import static tusk.mapreduce.sort.RecordPages.REPEATS;
import static tusk.mapreduce.sort.RecordPages.VALUE_LENGTH;

/**
 * KeyTable is a hash table that gathers the records whose keys have the same bytes and the same partition, so that
 * each distinct key is stored and sorted once. A value that equals the key's first value, as in a count, takes no
 * memory.
 */
final class KeyTable {
  /** The most memory that the table takes for a key: the table is between a quarter and half full. */
  static final int BYTES_PER_KEY = 4 * Long.BYTES;

  /** What add returns for a key that the table already has. */
  static final int KNOWN_KEY = -1;

  private final RecordPages records;
  /** A slot holds a hash in its high half, and one more than an address in its low half. An empty slot is 0. */
  private long[] slots = new long[1024];
  private int keys;

  KeyTable(RecordPages records) {
    this.records = records;
  }

  /** Stores a record. Returns its address if its key is new, and KNOWN_KEY otherwise. */
  int add(SerializedRecord<?, ?> record, int partition) {
    int hash = hash(record, partition);
    int i = firstSlot(hash);
    for (long slot; (slot = slots[i]) != 0; i = nextSlot(i)) {
      int first = (int) slot - 1;
      if ((int) (slot >>> 32) == hash && records.get(first, KEY_LENGTH) == record.keyLength
          && sameBytes(first, record.data, 0, record.keyLength)) {
        addValue(first, record);
        return KNOWN_KEY;
      }
    }
    int address = records.add(record.data, 0, record.keyLength, record.length - record.keyLength);
    slots[i] = (long) hash << 32 | (address + 1);
    if (++keys > slots.length / 2) {
      grow();
    }
    return address;
  }

  private void addValue(int first, SerializedRecord<?, ?> record) {
    int valueLength = record.length - record.keyLength;
    int repeats = records.get(first, REPEATS);
    if (repeats < Integer.MAX_VALUE && records.get(first, VALUE_LENGTH) == valueLength
        && sameBytes(first, record.data, record.keyLength, record.length)) {
      records.set(first, REPEATS, repeats + 1);
      return;
    }
    int address = records.add(record.data, record.keyLength, 0, valueLength);
    records.set(address, NEXT, records.get(first, NEXT));
    records.set(first, NEXT, address);
  }

  private boolean sameBytes(int address, byte[] data, int from, int to) {
    byte[] page = records.page(address);
    int start = RecordPages.keyStart(address);
    for (int i = from; i < to; i++) {
      if (page[start + i] != data[i]) {
        return false;
      }
    }
    return true;
  }

  /** One key never has the same hash in two partitions, so the table need not store partitions. */
  private static int hash(SerializedRecord<?, ?> record, int partition) {
    long hash = 0;
    for (int i = 0; i < record.keyLength; i++) {
      hash = (hash + record.data[i]) * 0x9e3779b97f4a7c15L;
    }
    return (int) (hash >>> 32) + partition * 0x9e3779b9;
  }

  private int firstSlot(int hash) {
    return hash >>> Integer.numberOfLeadingZeros(slots.length - 1);
  }

  private int nextSlot(int i) {
    return (i + 1) & (slots.length - 1);
  }

  private void grow() {
    long[] old = slots;
    slots = new long[2 * old.length];
    for (long slot : old) {
      if (slot != 0) {
        int i = firstSlot((int) (slot >>> 32));
        while (slots[i] != 0) {
          i = nextSlot(i);
        }
        slots[i] = slot;
      }
    }
  }
}
