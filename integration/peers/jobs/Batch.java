import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.security.Permission;
import java.util.concurrent.Semaphore;
import org.apache.hadoop.util.RunJar;

/**
 * Runs many drivers in one JVM, to spare the tests a JVM's start for each. A line of standard input holds the arguments
 * of "hadoop jar", separated by tabs. When that driver has ended, Batch prints "exit" and the driver's status.
 */
public class Batch {
  private static final Semaphore ENDED = new Semaphore(0);

  private static void report(int status) {
    System.out.println("exit " + status);
    ENDED.release();
  }

  @SuppressWarnings("removal") // nothing else can intercept System.exit
  public static void main(String[] args) throws Exception {
    Thread main = Thread.currentThread();
    System.setSecurityManager(new SecurityManager() {
      @Override public void checkPermission(Permission permission) {}
      @Override public void checkPermission(Permission permission, Object context) {}

      @Override
      public void checkExit(int status) {
        if (Thread.currentThread() != main) {
          report(status);
          new Semaphore(0).acquireUninterruptibly(); // System.exit never returns to the driver
        }
      }
    });
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = requests.readLine()) != null; ENDED.acquire()) {
      String[] words = line.split("\t");
      new Thread(() -> {
        try {
          new RunJar().run(words);
          report(0);
        } catch (Throwable e) {
          e.printStackTrace();
          report(1);
        }
      }).start();
    }
    System.exit(0);
  }
}
