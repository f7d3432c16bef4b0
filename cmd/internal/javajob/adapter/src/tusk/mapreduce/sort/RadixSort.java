package tusk.mapreduce.sort;

/**
 * RadixSort is an in-place most-significant-digit radix sort, known as American flag sort. Arrays.sort is slower, and
 * is so large that compiling it costs a short-lived JVM more than running it.
 */
final class RadixSort {
  private static final int DIGIT_BITS = 8;
  private static final int BUCKETS = 1 << DIGIT_BITS;
  private static final int MAX_INSERTION_SORT = 48;

  private RadixSort() {}

  /** Sorts a range of unsigned numbers. Numbers that differ only in their lowest ignoredBits end in any order. */
  static void sort(long[] numbers, int from, int to, int ignoredBits) {
    if (to - from <= MAX_INSERTION_SORT) {
      insertionSort(numbers, from, to);
      return;
    }
    int bits = unsortedBits(numbers, from, to);
    if (bits <= ignoredBits) {
      return;
    }
    int shift = Math.max(bits - DIGIT_BITS, ignoredBits);
    int[] ends = count(numbers, from, to, shift);
    int[] next = new int[BUCKETS];
    for (int bucket = 0, start = from; bucket < BUCKETS; start = ends[bucket++]) {
      next[bucket] = start;
      ends[bucket] += start;
    }
    for (int bucket = 0, start = from; bucket < BUCKETS; start = ends[bucket++]) {
      fill(numbers, bucket, ends[bucket], next, shift);
      sort(numbers, start, ends[bucket], ignoredBits);
    }
  }

  /** Returns the number of bits up to the highest bit in which the numbers differ. */
  private static int unsortedBits(long[] numbers, int from, int to) {
    long differences = 0;
    for (int i = from; i < to; i++) {
      differences |= numbers[i] ^ numbers[from];
    }
    return Long.SIZE - Long.numberOfLeadingZeros(differences);
  }

  private static int[] count(long[] numbers, int from, int to, int shift) {
    int[] counts = new int[BUCKETS];
    for (int i = from; i < to; i++) {
      counts[digit(numbers[i], shift)]++;
    }
    return counts;
  }

  /** Swaps each number that lies in a bucket to the next free place of its own bucket, until the bucket is full. */
  private static void fill(long[] numbers, int bucket, int end, int[] next, int shift) {
    while (next[bucket] < end) {
      int i = next[bucket];
      long number = numbers[i];
      int place = next[digit(number, shift)]++;
      numbers[i] = numbers[place];
      numbers[place] = number;
    }
  }

  private static int digit(long number, int shift) {
    return (int) (number >>> shift) & (BUCKETS - 1);
  }

  private static void insertionSort(long[] numbers, int from, int to) {
    for (int i = from + 1; i < to; i++) {
      long number = numbers[i];
      int j = i;
      for (; j > from && Long.compareUnsigned(numbers[j - 1], number) > 0; j--) {
        numbers[j] = numbers[j - 1];
      }
      numbers[j] = number;
    }
  }
}
