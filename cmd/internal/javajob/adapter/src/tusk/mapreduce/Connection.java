package tusk.mapreduce;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;

/** A driver's connection to the cluster, through the tusk process that serves this JVM. */
final class Connection {
  /** The key of the path of Tusk's binary, and the prefix of the keys that hold that binary's environment. */
  static final String COMMAND = "tusk.command";
  static final String ENVIRONMENT = "tusk.environment.";
  /** A system property that is true if a Tusk command started this JVM, and serves it on inherited pipes. */
  private static final String LAUNCHED = "tusk.launched";
  private static final int DEFAULT_PORT = 8020;

  private static final Map<String, Connection> BY_USER = new HashMap<>();
  private static Pipe pipeToLauncher;

  final Pipe pipe;
  /** The URI of the cluster's file system. */
  final URI uri;
  private final List<InetSocketAddress> namenodes = new ArrayList<>();
  private final Map<String, Boolean> ownAuthorities = new ConcurrentHashMap<>();

  static synchronized Connection open(Configuration conf) throws IOException {
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    Connection connection = BY_USER.get(user);
    if (connection == null) {
      connection = new Connection(start(conf), user);
      BY_USER.put(user, connection);
    }
    return connection;
  }

  private static Pipe start(Configuration conf) throws IOException {
    if (Boolean.getBoolean(LAUNCHED) && pipeToLauncher == null) {
      pipeToLauncher = Pipe.inherited();
      return pipeToLauncher;
    }
    ProcessBuilder builder = new ProcessBuilder(conf.get(COMMAND, "tusk"), "serve-jvm");
    builder.environment().putAll(conf.getPropsWithPrefix(ENVIRONMENT));
    try {
      Process process = builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
      return new Pipe(process.getInputStream(), process.getOutputStream());
    } catch (IOException e) {
      throw new IOException(e.getMessage() + "; run \"tusk hadoop-conf\" again on this machine", e);
    }
  }

  private Connection(Pipe pipe, String user) throws IOException {
    this.pipe = pipe;
    List<String[]> reply = pipe.call("hello", Pipe.VERSION, user);
    uri = URI.create(reply.get(0)[0]);
    for (String[] namenode : reply.subList(1, reply.size())) {
      namenodes.add(new InetSocketAddress(namenode[0], Integer.parseInt(namenode[1])));
    }
  }

  /** Returns the qualified form of an absolute path in the cluster. */
  Path qualify(String path) {
    return new Path(uri.getScheme(), uri.getAuthority(), path);
  }

  /** Reports whether a qualified path is in this cluster, by whatever host name it reaches a namenode. */
  boolean holds(Path path) {
    URI other = path.toUri();
    return "hdfs".equalsIgnoreCase(other.getScheme()) && other.getHost() != null
        && ownAuthorities.computeIfAbsent(other.getAuthority(), authority -> isNamenode(other));
  }

  private boolean isNamenode(URI other) {
    if (other.getAuthority().equalsIgnoreCase(uri.getAuthority())) {
      return true;
    }
    int port = other.getPort() < 0 ? DEFAULT_PORT : other.getPort();
    return namenodes.contains(new InetSocketAddress(other.getHost(), port));
  }
}
