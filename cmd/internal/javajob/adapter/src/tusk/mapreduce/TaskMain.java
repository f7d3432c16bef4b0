package tusk.mapreduce;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.ReduceTask;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.counters.Limits;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.split.JobSplit;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.StringUtils;

/**
 * The main class of a task's JVM, as YarnChild is on YARN. It asks its parent, a Go task process, which attempt to run,
 * runs it in the working directory, and reports "done" or "failed". The parent then kills the JVM.
 */
public final class TaskMain {
  private static final int REPORT_EVERY_MS = 400;
  private static final int MAX_CAUSES = 8;

  /** The pipe to the parent. It is static for Shuffle, which Hadoop creates by reflection. */
  static Pipe pipe;

  private TaskMain() {}

  /** Runs one attempt. There are no arguments. */
  public static void main(String[] args) throws IOException {
    pipe = Pipe.inherited();
    Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
      if (e instanceof Error) { // such as OutOfMemoryError, after which the task would wait for that thread for ever
        fail(e);
      }
      e.printStackTrace();
    });
    try {
      List<String[]> result = run(pipe.call("attempt").get(0));
      FileSystem.closeAll(); // as Hadoop's shutdown hook does, which completes the files that the job left open
      System.out.flush();
      System.err.flush();
      pipe.send(result);
    } catch (Throwable e) {
      fail(e);
    }
  }

  /** Runs the attempt that a row describes: kind, ID, then the arguments of that kind. */
  private static List<String[]> run(String[] attempt) throws Exception {
    JobConf job = loadJob();
    if (attempt[0].equals("task")) {
      return runTask(job, TaskAttemptID.forName(attempt[1]), attempt[2], Long.parseLong(attempt[3]));
    }
    setUpFileSystem(job);
    JobCommitter committer = new JobCommitter(job, JobID.forName(attempt[1]));
    if (attempt[0].equals("commit")) {
      committer.commit(new Path(job.get(MRJobConfig.MAPREDUCE_JOB_DIR)));
    } else {
      committer.abort(Boolean.parseBoolean(attempt[2]) ? JobStatus.State.KILLED : JobStatus.State.FAILED);
    }
    return Collections.singletonList(Pipe.row("done", ""));
  }

  private static JobConf loadJob() throws IOException {
    JobConf job = new JobConf(false); // job.xml has the defaults too
    job.addResource(new File(MRJobConfig.JOB_CONF_FILE).toURI().toURL());
    // These keys name files on the submitter's machine.
    job.unset(Submission.TOKEN_FILES);
    job.unset(Connection.COMMAND);
    job.getPropsWithPrefix(Connection.ENVIRONMENT).keySet().forEach(name -> job.unset(Connection.ENVIRONMENT + name));

    String local = new File(".hadoop").getAbsolutePath();
    job.set(MRConfig.LOCAL_DIR, local);
    job.set(MRJobConfig.JOB_LOCAL_DIR, local);
    job.set("hadoop.tmp.dir", local);
    job.set(MRConfig.SHUFFLE_CONSUMER_PLUGIN, Shuffle.class.getName());
    TaskDefaults.apply(job);
    job.setLong(MRJobConfig.TASK_PROGRESS_REPORT_INTERVAL, REPORT_EVERY_MS);
    localize(job, MRJobConfig.CACHE_FILES, MRJobConfig.CACHE_LOCALFILES);
    localize(job, MRJobConfig.CACHE_ARCHIVES, MRJobConfig.CACHE_LOCALARCHIVES);
    Submission.pinCommitter(job);

    Limits.init(job);
    UserGroupInformation.setConfiguration(job);
    SecurityUtil.setConfiguration(job);
    UserGroupInformation user = UserGroupInformation.getCurrentUser();
    Credentials credentials = user.getCredentials(); // the job token
    File submitted = new File(Submission.CREDENTIALS);
    if (submitted.exists()) {
      credentials.mergeAll(Credentials.readTokenStorageFile(submitted, job));
      user.addCredentials(credentials);
    }
    job.setCredentials(credentials);
    return job;
  }

  /** Sets the key from which a task learns where the entries of the distributed cache are on its worker. */
  private static void localize(JobConf job, String key, String localKey) {
    List<String> paths = new ArrayList<>();
    for (URI uri : StringUtils.stringToURI(job.getStringCollection(key).toArray(new String[0]))) {
      paths.add(new File(Submission.linkName(uri)).getAbsolutePath());
    }
    if (!paths.isEmpty()) {
      job.setStrings(localKey, paths.toArray(new String[0]));
    }
  }

  private static void setUpFileSystem(JobConf job) throws IOException {
    FileSystem.get(job).setWorkingDirectory(job.getWorkingDirectory());
  }

  /** Runs a map or a reducer. attemptDir is empty if the job has its own committer. */
  private static List<String[]> runTask(JobConf job, TaskAttemptID id, String attemptDir, long splitOffset)
      throws Exception {
    if (!attemptDir.isEmpty()) {
      // The attempt's directory stands in for the output, and the task commits straight into it. Tusk then moves the
      // files of one attempt of each task to the real output.
      URI output = new Path(job.get(Submission.OUTPUT_DIR)).getFileSystem(job).getUri();
      job.set(Submission.OUTPUT_DIR, new Path(output.getScheme(), output.getAuthority(), attemptDir).toString());
      job.setInt(FileOutputCommitter.FILEOUTPUTCOMMITTER_ALGORITHM_VERSION, 2);
    }
    int index = id.getTaskID().getId();
    Task task;
    if (id.getTaskType() == TaskType.MAP) {
      String splits = new Path(new File("job.split").toURI()).toString();
      task = new MapTask(MRJobConfig.JOB_CONF_FILE, id, index, new JobSplit.TaskSplitIndex(splits, splitOffset), 1);
    } else {
      task = new ReduceTask(MRJobConfig.JOB_CONF_FILE, id, index, job.getNumMapTasks(), 1);
    }
    task.localizeConfiguration(job);
    task.setConf(job);
    setUpFileSystem(job);
    Umbilical umbilical = new Umbilical(pipe, attemptDir.isEmpty());
    try {
      task.run(job, umbilical.asProtocol());
    } catch (Exception e) {
      if (attemptDir.isEmpty()) {
        abort(job, id, e);
      }
      throw e;
    }
    boolean shuffled = task.isMapTask() && job.getNumReduceTasks() > 0;
    List<String[]> result = new ArrayList<>();
    result.add(Pipe.row("done", shuffled ? task.getMapOutputFile().getOutputFile().toUri().getPath() : ""));
    result.addAll(umbilical.counters());
    return result;
  }

  private static void abort(JobConf job, TaskAttemptID id, Exception cause) {
    try {
      JobCommitter.abortTask(job, id);
    } catch (IOException | RuntimeException e) {
      cause.addSuppressed(e);
    }
  }

  /** Writes a stack trace to the attempt's log, and reports the exception, with its causes, as the failure. */
  static void fail(Throwable e) {
    System.out.flush();
    e.printStackTrace();
    StringBuilder text = new StringBuilder(e.toString());
    Throwable root = e;
    for (int i = 0; i < MAX_CAUSES && root.getCause() != null; i++) {
      root = root.getCause();
      if (text.indexOf(root.toString()) < 0) {
        text.append(", caused by ").append(root);
      }
    }
    if (root.getStackTrace().length > 0) {
      text.append(", at ").append(root.getStackTrace()[0]);
    }
    try {
      pipe.send(Collections.singletonList(Pipe.row("failed", text)));
    } catch (IOException gone) {
      Runtime.getRuntime().halt(1);
    }
  }
}
