package tusk.mapreduce.sort;

import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.Serializer;
import org.apache.hadoop.mapred.JobConf;

/** SerializedRecord holds the bytes of one record of map output: the key, and then the value. */
final class SerializedRecord<K, V> {
  byte[] data = new byte[1024];
  int keyLength;
  int length;

  private final Class<K> keyClass;
  private final Class<V> valueClass;
  private final Serializer<K> keys;
  private final Serializer<V> values;
  private final String source;

  /** The source, "map" or "combiner", is named in errors. */
  @SuppressWarnings("unchecked")
  SerializedRecord(JobConf job, String source) throws IOException {
    this.source = source;
    keyClass = (Class<K>) job.getMapOutputKeyClass();
    valueClass = (Class<V>) job.getMapOutputValueClass();
    SerializationFactory factory = new SerializationFactory(job);
    keys = open(factory, keyClass);
    values = open(factory, valueClass);
  }

  private <T> Serializer<T> open(SerializationFactory factory, Class<T> type) throws IOException {
    Serializer<T> serializer = factory.getSerializer(type);
    if (serializer == null) {
      throw new IOException("map output of " + type + " cannot be serialized: make the class a Writable, or add a"
          + " serialization for it to io.serializations");
    }
    serializer.open(new UnlockedDataOutput(new Appender()));
    return serializer;
  }

  /** Replaces the bytes with those of another record. */
  void set(K key, V value) throws IOException {
    if (key.getClass() != keyClass) {
      throw mismatch("key", keyClass, key);
    }
    if (value.getClass() != valueClass) {
      throw mismatch("value", valueClass, value);
    }
    length = 0;
    keys.serialize(key);
    keyLength = length;
    values.serialize(value);
  }

  /** The message is Hadoop's, because users search for it. */
  private IOException mismatch(String part, Class<?> expected, Object received) {
    return new IOException("Type mismatch in " + part + " from " + source + ": expected " + expected.getName()
        + ", received " + received.getClass().getName());
  }

  private final class Appender extends OutputStream {
    @Override
    public void write(int b) {
      reserve(1);
      data[length++] = (byte) b;
    }

    @Override
    public void write(byte[] bytes, int start, int count) {
      reserve(count);
      System.arraycopy(bytes, start, data, length, count);
      length += count;
    }

    private void reserve(int count) {
      if (count > data.length - length) {
        data = Arrays.copyOf(data, Math.max(Math.addExact(length, count), length + length / 2));
      }
    }
  }

  /** DataOutputStream takes a lock for each write, which costs more than the write. */
  private static final class UnlockedDataOutput extends DataOutputStream {
    UnlockedDataOutput(OutputStream out) {
      super(out);
    }

    @Override
    public void write(int b) throws IOException {
      out.write(b);
      written++;
    }

    @Override
    public void write(byte[] bytes, int start, int count) throws IOException {
      out.write(bytes, start, count);
      written += count;
    }
  }
}
