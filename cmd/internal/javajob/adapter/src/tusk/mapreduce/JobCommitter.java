package tusk.mapreduce;

import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobContextImpl;
import org.apache.hadoop.mapred.TaskAttemptContextImpl;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskID;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.util.ReflectionUtils;

/** Calls a job's OutputCommitter, of either API, for the steps that YARN's application master would take. */
final class JobCommitter {
  /** A job that sets this key to false is committed by its own committer, even if that is the stock one. */
  private static final String ATOMIC_OUTPUT = "tusk.job.output.atomic";

  private final JobConf job;
  private final JobContextImpl context;
  private final OutputCommitter committer;

  JobCommitter(JobConf job, JobID id) throws IOException {
    this.job = job;
    org.apache.hadoop.mapred.JobID oldId = org.apache.hadoop.mapred.JobID.downgrade(id);
    context = new JobContextImpl(job, oldId);
    boolean newApi = job.getNumReduceTasks() == 0 ? job.getUseNewMapper() : job.getUseNewReducer();
    committer = create(job, newApi, new TaskAttemptID(new TaskID(oldId, TaskType.MAP, 0), 0));
  }

  private static OutputCommitter create(JobConf job, boolean newApi, TaskAttemptID attempt) throws IOException {
    if (!newApi) {
      return job.getOutputCommitter();
    }
    TaskAttemptContext task = new TaskAttemptContextImpl(job, attempt);
    try {
      return ReflectionUtils.newInstance(task.getOutputFormatClass(), job).getOutputCommitter(task);
    } catch (ClassNotFoundException | InterruptedException e) {
      throw new IOException("cannot create the job's OutputCommitter", e);
    }
  }

  /** Has the committer clean up after an attempt that has failed. */
  static void abortTask(JobConf job, TaskAttemptID attempt) throws IOException {
    boolean newApi = attempt.getTaskType() == TaskType.MAP ? job.getUseNewMapper() : job.getUseNewReducer();
    create(job, newApi, attempt).abortTask(new TaskAttemptContextImpl(job, attempt));
  }

  /**
   * Reports whether Tusk can stand in for the committer, and publish the output in one step. That takes Hadoop's stock
   * committer, with its usual settings, for a directory that is yet to be made.
   */
  boolean isReplaceable(Path output) throws IOException {
    boolean stock = committer.getClass() == org.apache.hadoop.mapred.FileOutputCommitter.class
        || committer.getClass() == FileOutputCommitter.class
        && output.equals(((FileOutputCommitter) committer).getOutputPath());
    return stock && job.getBoolean(ATOMIC_OUTPUT, true)
        && job.getBoolean(FileOutputCommitter.SUCCESSFUL_JOB_OUTPUT_DIR_MARKER, true)
        && !output.getFileSystem(job).exists(output);
  }

  void setUp() throws IOException {
    committer.setupJob(context);
  }

  /**
   * Commits the job at most once, unless the committer allows more. Marker files in the job's directory tell an attempt
   * how far an earlier one got before its worker or jobtracker was lost.
   */
  void commit(Path jobDir) throws IOException {
    FileSystem fs = jobDir.getFileSystem(job);
    Path started = new Path(jobDir, "COMMIT_STARTED");
    Path finished = new Path(jobDir, "COMMIT_SUCCESS");
    if (fs.exists(finished)) {
      return;
    }
    if (!fs.createNewFile(started) && !committer.isCommitJobRepeatable(context)) {
      throw new IOException("an earlier commitJob was cut short, and the job's committer cannot repeat it; "
          + "remove the output and run the job again");
    }
    committer.commitJob(context);
    fs.createNewFile(finished);
  }

  void abort(JobStatus.State state) throws IOException {
    committer.abortJob(context, state);
  }
}
