import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.lib.jobcontrol.*;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Runs three jobs through JobControl. Two count the input's words at the same time, into OUTPUT/left and OUTPUT/right,
 * and the third counts the words of both outputs, into OUTPUT/both. Arguments: [generic options] INPUT OUTPUT
 */
public class Graph {
  public static void main(String[] args) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(args);
    Configuration conf = options.getConfiguration();
    String input = options.getRemainingArgs()[0], output = options.getRemainingArgs()[1];
    ControlledJob left = new ControlledJob(Words.count(conf, "left", input, output + "/left"), null);
    ControlledJob right = new ControlledJob(Words.count(conf, "right", input, output + "/right"), null);
    ControlledJob both = new ControlledJob(
        Words.count(conf, "both", output + "/left," + output + "/right", output + "/both"), List.of(left, right));

    JobControl control = new JobControl("graph");
    control.addJobCollection(List.of(both, left, right));
    Thread thread = new Thread(control);
    thread.setDaemon(true);
    thread.start();
    while (!control.allFinished()) Thread.sleep(50); // JobControl offers nothing to wait on
    control.stop();
    for (ControlledJob job : control.getFailedJobList()) System.err.println(job.getJobName() + ": " + job.getMessage());
    System.out.println("succeeded=" + control.getSuccessfulJobList().size());
    System.exit(control.getFailedJobList().isEmpty() ? 0 : 1);
  }
}
