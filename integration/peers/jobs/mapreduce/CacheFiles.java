import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.*;
import java.net.*;
import java.nio.file.Files;
import org.apache.hadoop.conf.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.util.*;

/**
 * A map-only job. Each map first writes the first line of four files, or "absent", and then its words. The files are
 * "input", which is INPUT_FILE through addCacheFile; "file.txt", for -files; "bundle/entry.txt", for -archives
 * X.zip#bundle; and the class path's "resource.txt", for -libjars or the jar's lib directory.
 * Arguments: [generic options] INPUT_FILE OUTPUT
 */
public class CacheFiles extends Configured implements Tool {
  public static class Report extends Mapper<LongWritable, Text, String, String> {
    @Override
    protected void setup(Context out) throws IOException, InterruptedException {
      for (String name : new String[] {"input", "file.txt", "bundle/entry.txt"}) {
        File file = new File(name);
        out.write(name, file.exists() ? firstLine(Files.newInputStream(file.toPath())) : "absent");
      }
      URL resource = Thread.currentThread().getContextClassLoader().getResource("resource.txt");
      out.write("resource.txt", resource != null ? firstLine(resource.openStream()) : "absent");
    }

    @Override
    protected void map(LongWritable offset, Text line, Context out) throws IOException, InterruptedException {
      for (String word : Words.of(line)) out.write(offset.toString(), word);
    }

    private static String firstLine(InputStream in) throws IOException {
      try (BufferedReader lines = new BufferedReader(new InputStreamReader(in, UTF_8))) {
        return lines.readLine();
      }
    }
  }

  @Override
  public int run(String[] args) throws Exception {
    Job job = Words.count(getConf(), "cache files", args[0], args[1]);
    Path input = new Path(args[0]);
    job.addCacheFile(new URI(input.getFileSystem(getConf()).makeQualified(input).toUri() + "#input"));
    job.setMapperClass(Report.class);
    job.setNumReduceTasks(0);
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new CacheFiles(), args));
  }
}
