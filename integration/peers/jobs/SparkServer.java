import static org.apache.spark.sql.functions.*;

import java.io.*;
import java.util.*;
import java.util.stream.*;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.mllib.clustering.*;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.sql.SparkSession;

/**
 * Runs many jobs in one Spark, so that it is warm. A request is a line of tab-separated words: a
 * job, then its arguments. The reply is one line, which is empty unless the job has a result.
 */
public class SparkServer {
  static SparkSession spark;
  static JavaRDD<Vector> cached;

  public static void main(String[] args) throws IOException {
    spark = SparkSession.builder().getOrCreate();
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = requests.readLine()) != null; ) {
      System.out.println(run(line.split("\t")));
    }
    spark.stop();
  }

  static String run(String[] words) {
    switch (words[0]) {
      case "wordcount" -> spark.read().text(words[1]).select(explode(split(col("value"), " ")).alias("w"))
          .groupBy("w").count().write().option("sep", "\t").csv(words[2]);
      case "sort" -> spark.read().text(words[1]).orderBy("value").write().text(words[2]);
      case "cache" -> (cached = points(words[1]).cache()).count();
      case "kmeans" -> {
        return kmeans(points(words[1]).collect(), Integer.parseInt(words[2]));
      }
      default -> throw new IllegalArgumentException(words[0]);
    }
    return "";
  }

  static JavaRDD<Vector> points(String path) {
    return spark.read().textFile(path).javaRDD()
        .map(line -> Vectors.dense(Arrays.stream(line.split(",")).mapToDouble(Double::parseDouble).toArray()));
  }

  /** Clusters the cached points, and returns the centres with blanks between them. */
  static String kmeans(List<Vector> centres, int iterations) {
    KMeansModel model = new KMeans().setK(centres.size()).setMaxIterations(iterations).setEpsilon(0)
        .setInitialModel(new KMeansModel(centres)).run(cached.rdd());
    return Arrays.stream(model.clusterCenters()).map(c -> c.toString().replaceAll("[\\[\\]]", ""))
        .collect(Collectors.joining(" "));
  }
}
