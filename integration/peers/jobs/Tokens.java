import java.io.IOException;
import java.security.PrivilegedExceptionAction;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.security.*;
import org.apache.hadoop.security.token.*;

/**
 * Uses delegation tokens through Hadoop's Java API, and prints what it sees. The first argument is
 * "manage", for a caller who may state names, or "hold", for one who has only a token. The others
 * are the URIs of a directory.
 */
public class Tokens {
  static final Configuration conf = new HdfsConfiguration();

  public static void main(String[] args) throws Exception {
    for (int i = 1; i < args.length; i++) {
      Path dir = new Path(args[i]);
      if (args[0].equals("manage")) manage(dir);
      else hold(dir);
    }
    System.exit(0);
  }

  /** Gets a token as ada, lets bob's process present it, and renews and cancels it as yarn. */
  static void manage(Path dir) throws Exception {
    Token<?> token = as("ada", null, () -> open(dir).getDelegationToken("yarn"));
    Path file = new Path(dir, dir.toUri().getScheme());
    as("bob", token, () -> open(dir).createNewFile(file));
    System.out.println(open(dir).getFileStatus(file).getOwner());
    System.out.println(as("yarn", null, () -> token.renew(conf)) > System.currentTimeMillis());
    as("yarn", null, () -> { token.cancel(conf); return null; });
    try {
      as("bob", token, () -> open(dir).getFileStatus(file));
    } catch (IOException e) {
      if (e instanceof RemoteException remote) e = remote.unwrapRemoteException();
      System.out.println(e.getClass().getSimpleName());
    }
  }

  /** Asks for tokens, as a job's submitter does, and reads an open file, which calls a datanode. */
  static void hold(Path dir) throws Exception {
    System.out.println(open(dir).addDelegationTokens("yarn", new Credentials()).length);
    Path file = new Path(dir, "open");
    try (FSDataOutputStream out = open(dir).create(file)) {
      out.writeBytes("flushed");
      out.hflush();
      System.out.println(new String(open(dir).open(file).readAllBytes()));
    }
  }

  static FileSystem open(Path p) throws Exception {
    return FileSystem.newInstance(p.toUri(), conf);
  }

  static <T> T as(String user, Token<?> token, Callable<T> action) throws Exception {
    UserGroupInformation ugi = UserGroupInformation.createRemoteUser(user);
    if (token != null) ugi.addToken(token);
    return ugi.doAs((PrivilegedExceptionAction<T>) action::call);
  }
}
