package tusk.mapreduce;

import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.net.URL;
import java.net.URLClassLoader;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.hadoop.mapred.JobConf;

/**
 * Sorts the driver's class path into what the job's tasks get. Libraries, such as Hadoop's jars, rarely change and are
 * cached in the cluster. The jars and directories of the job's own classes are uploaded with each job.
 */
final class ClassPath {
  /** The difference between a class file's major version and its release of Java. */
  private static final int MAJOR_VERSION_OFFSET = 44;
  private static final String[] CLASS_KEYS = {
    "mapreduce.job.map.class", "mapreduce.job.reduce.class", "mapred.mapper.class", "mapred.reducer.class",
  };

  final File adapter = locationOf(ClassPath.class);
  final List<File> libraries = new ArrayList<>();
  final Set<File> own = new LinkedHashSet<>();
  /** The lowest release of Java that can load the job's classes and Hadoop's. */
  int release = releaseOf(JobConf.class);

  ClassPath(JobConf job) throws IOException {
    List<File> entries = new ArrayList<>();
    for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
      entries.add(new File(entry).getCanonicalFile());
    }
    for (Class<?> c : jobClasses(job)) {
      release = Math.max(release, releaseOf(c));
      File location = locationOf(c);
      if (entries.contains(location)) { // otherwise the class is in the job's jar or its -libjars
        own.add(location);
      }
    }
    for (File entry : new LinkedHashSet<>(entries)) {
      if (entry.isFile() && !own.contains(entry) && !entry.equals(adapter)) {
        libraries.add(entry);
      } else if (job.getJar() == null && mayHoldJobClasses(entry)) {
        own.add(entry);
      }
    }
  }

  /**
   * Reports whether an entry of the class path is a directory such as a build tool makes for a module's classes or its
   * resources. The current directory and its ancestors hold the user's other files, and Hadoop's settings may hold a
   * token.
   */
  private static boolean mayHoldJobClasses(File entry) throws IOException {
    return entry.isDirectory() && !new File(entry, "core-site.xml").exists()
        && !new File("").getCanonicalFile().toPath().startsWith(entry.toPath());
  }

  /** Returns the job's mapper and reducer, and the classes that are submitting it, other than Hadoop's and Java's. */
  private static List<Class<?>> jobClasses(JobConf job) {
    Set<String> names = new LinkedHashSet<>();
    for (StackTraceElement frame : new Throwable().getStackTrace()) {
      names.add(frame.getClassName());
    }
    for (String key : CLASS_KEYS) {
      names.add(job.get(key, JobConf.class.getName()));
    }
    List<Class<?>> classes = new ArrayList<>();
    for (String name : names) {
      if (!name.matches("(java|javax|jdk|sun|tusk\\.mapreduce|org\\.apache\\.hadoop)\\..*")) {
        Optional.ofNullable(job.getClassByNameOrNull(name)).ifPresent(classes::add);
      }
    }
    return classes;
  }

  /** Returns the jar that "hadoop jar" is running, given a class loader of the driver. */
  static Optional<File> launchedJar(ClassLoader loader) {
    ClassLoader system = ClassLoader.getSystemClassLoader();
    while (loader != null && loader.getParent() != system) {
      loader = loader.getParent();
    }
    if (loader instanceof URLClassLoader) {
      for (URL url : ((URLClassLoader) loader).getURLs()) {
        File file = fileOf(url);
        if (file != null && file.isFile()) {
          return Optional.of(file);
        }
      }
    }
    return Optional.empty();
  }

  private static File locationOf(Class<?> c) {
    CodeSource source = c.getProtectionDomain().getCodeSource();
    return source == null || source.getLocation() == null ? null : fileOf(source.getLocation());
  }

  /** Returns the file that a URL names, or null if it names none. */
  private static File fileOf(URL url) {
    try {
      return new File(url.toURI()).getCanonicalFile();
    } catch (URISyntaxException | IllegalArgumentException | IOException e) {
      return null;
    }
  }

  private static int releaseOf(Class<?> c) throws IOException {
    try (InputStream in = c.getResourceAsStream("/" + c.getName().replace('.', '/') + ".class")) {
      if (in == null) { // a generated class
        return 0;
      }
      DataInputStream header = new DataInputStream(in);
      header.readInt(); // the magic number
      header.readShort(); // the minor version
      return header.readUnsignedShort() - MAJOR_VERSION_OFFSET;
    }
  }
}
