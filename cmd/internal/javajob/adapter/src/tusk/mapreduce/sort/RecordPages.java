package tusk.mapreduce.sort;

import org.apache.hadoop.io.WritableComparator;

/**
 * RecordPages stores records in byte arrays that it allocates as they are needed. A record is known by its address,
 * 31 bits that hold the number of a page and an offset. A record never crosses the end of a page.
 *
 * <pre>
 * record = int32(key length) int32(value length) int32(repeats) int32(next) key value
 * </pre>
 *
 * <p>KeyTable uses the last two fields of the header to gather the values of one key: repeats counts further copies
 * of the record, and next is the address of a record that holds another value, and no key.
 */
final class RecordPages {
  static final int KEY_LENGTH = 0;
  static final int VALUE_LENGTH = 4;
  static final int REPEATS = 8;
  static final int NEXT = 12;
  static final int HEADER_BYTES = 16;

  /** The value of NEXT in the last record of a list. No list leads to the first record, which has a key. */
  static final int END = 0;

  static final int ADDRESS_BITS = 31;
  private static final int OFFSET_BITS = 20;

  private final byte[][] pages = new byte[1 << (ADDRESS_BITS - OFFSET_BITS)][];
  private final int pageBytes;
  private int pageCount;
  private int used;
  private int free;
  private long allocatedBytes;

  /** Pages are a small part of the limit, so that the last page is not what exceeds the limit. */
  RecordPages(long limitBytes) {
    pageBytes = (int) Math.min(1 << OFFSET_BITS, limitBytes / 16);
  }

  /** Returns the memory that the pages would take with one more page. */
  long bytesWithNextPage() {
    return allocatedBytes + pageBytes;
  }

  /** Stores the key and the value that start at data[start], and returns the record's address. */
  int add(byte[] data, int start, int keyLength, int valueLength) {
    int size = HEADER_BYTES + keyLength + valueLength;
    if (size > free) {
      free = Math.max(size, pageBytes);
      used = 0;
      pages[pageCount++] = new byte[free];
      allocatedBytes += free;
    }
    int address = (pageCount - 1) << OFFSET_BITS | used;
    set(address, KEY_LENGTH, keyLength);
    set(address, VALUE_LENGTH, valueLength);
    System.arraycopy(data, start, page(address), keyStart(address), keyLength + valueLength);
    used += size;
    free -= size;
    return address;
  }

  byte[] page(int address) {
    return pages[address >>> OFFSET_BITS];
  }

  static int keyStart(int address) {
    return offset(address) + HEADER_BYTES;
  }

  /** Returns a field of a record's header. */
  int get(int address, int field) {
    return WritableComparator.readInt(page(address), offset(address) + field);
  }

  void set(int address, int field, int value) {
    byte[] page = page(address);
    int at = offset(address) + field;
    page[at] = (byte) (value >>> 24);
    page[at + 1] = (byte) (value >>> 16);
    page[at + 2] = (byte) (value >>> 8);
    page[at + 3] = (byte) value;
  }

  private static int offset(int address) {
    return address & ((1 << OFFSET_BITS) - 1);
  }
}
