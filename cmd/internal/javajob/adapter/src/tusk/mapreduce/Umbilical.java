package tusk.mapreduce;

import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.mapred.AMFeedback;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;

/**
 * Passes on to the Go task process what a task would tell YARN's application master. It implements
 * TaskUmbilicalProtocol as a proxy, because some of that interface's types are not public.
 */
final class Umbilical implements InvocationHandler {
  private final Pipe pipe;
  private final boolean askToCommit;
  private volatile Counters counters = new Counters();

  /** If askToCommit is false, the task commits to a directory of its own, which needs no permission. */
  Umbilical(Pipe pipe, boolean askToCommit) {
    this.pipe = pipe;
    this.askToCommit = askToCommit;
  }

  TaskUmbilicalProtocol asProtocol() {
    Class<TaskUmbilicalProtocol> type = TaskUmbilicalProtocol.class;
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, this));
  }

  /** Returns the task's counters as of its last status update. */
  List<String[]> counters() {
    return CounterNames.toRows(counters);
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] args) throws IOException {
    switch (method.getName()) {
      case "statusUpdate":
        return statusUpdate((TaskStatus) args[1]);
      case "canCommit":
        if (askToCommit) {
          pipe.call("commit"); // an attempt that may not commit is killed while it waits
        }
        return true;
      case "fatalError":
      case "fsError":
      case "shuffleError":
        pipe.send(Collections.singletonList(Pipe.row("failed", args[1])));
        return null;
      case "reportDiagnosticInfo":
        System.err.println(args[1]);
        return null;
      case "commitPending":
      case "done":
      case "reportNextRecordRange":
        return null;
      default:
        throw new UnsupportedOperationException(method.getName());
    }
  }

  /** A null status is only a ping, which must not keep a hung task from timing out. */
  private AMFeedback statusUpdate(TaskStatus status) throws IOException {
    if (status != null) {
      counters = status.getCounters();
      pipe.send(Collections.singletonList(Pipe.row("progress", status.getProgress(), status.getStateString())));
    }
    AMFeedback feedback = new AMFeedback();
    feedback.setTaskFound(true);
    return feedback;
  }
}
