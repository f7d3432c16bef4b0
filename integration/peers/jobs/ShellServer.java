import java.io.*;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many commands of Hadoop's shell in one JVM, against the file system in its argument.
 * A request is a line of tab-separated words: the user, then the arguments. The reply is a line
 * with the exit status, standard output and standard error, the last two in Base64.
 */
public class ShellServer {
  public static void main(String[] args) throws Exception {
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    PrintStream replies = System.out;
    for (String line; (line = requests.readLine()) != null; ) {
      String[] words = line.split("\t", -1);
      ByteArrayOutputStream out = new ByteArrayOutputStream(), err = new ByteArrayOutputStream();
      System.setOut(new PrintStream(out, true, StandardCharsets.UTF_8));
      System.setErr(new PrintStream(err, true, StandardCharsets.UTF_8));
      int status = run(args[0], words[0], Arrays.copyOfRange(words, 1, words.length));
      Base64.Encoder base64 = Base64.getEncoder();
      replies.println((status & 0xff) + "\t" + base64.encodeToString(out.toByteArray()) + "\t" + base64.encodeToString(err.toByteArray()));
      replies.flush();
    }
    System.exit(0);
  }

  static int run(String defaultFS, String user, String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.set("fs.defaultFS", defaultFS);
    try {
      return UserGroupInformation.createRemoteUser(user)
          .doAs((PrivilegedExceptionAction<Integer>) () -> ToolRunner.run(conf, new FsShell(), args));
    } finally {
      FileSystem.closeAll();
    }
  }
}
