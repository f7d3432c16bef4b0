package tusk.mapreduce;

import java.io.IOException;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;

/** Sends a driver's jobs to Tusk if mapreduce.framework.name is "tusk". Hadoop finds this class as a service. */
public final class TuskProvider extends ClientProtocolProvider {
  /** Is called by the service loader. */
  public TuskProvider() {}

  @Override
  public ClientProtocol create(Configuration conf) throws IOException {
    String framework = conf.getTrimmed("mapreduce.framework.name", "");
    // Many drivers set "yarn" to mean "on the cluster". Tusk takes those jobs if its own settings are in use.
    if (!framework.equals("tusk") && !(framework.equals("yarn") && conf.get(Connection.COMMAND) != null)) {
      return null;
    }
    return new TuskRunner(conf, Connection.open(conf));
  }

  @Override
  public ClientProtocol create(InetSocketAddress jobtracker, Configuration conf) throws IOException {
    return create(conf);
  }

  @Override
  public void close(ClientProtocol client) {
    // All the jobs of a JVM share one Connection, which ends with the JVM.
  }
}
