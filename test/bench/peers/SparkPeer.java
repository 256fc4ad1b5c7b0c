import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.concat_ws;
import static org.apache.spark.sql.functions.explode;
import static org.apache.spark.sql.functions.split;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Collections;
import java.util.List;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** Runs a job for each tab-separated line of stdin, in one warm session, and answers "done". */
public final class SparkPeer {
  public static void main(String[] args) throws Exception {
    SparkSession spark = SparkSession.builder()
        .master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.log.level", "ERROR")
        .config("spark.local.dir", args[0])
        .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        .config("spark.shuffle.compress", "false")
        .config("spark.shuffle.spill.compress", "false")
        .config("spark.sql.shuffle.partitions", "2")
        .getOrCreate();
    JavaSparkContext context = new JavaSparkContext(spark.sparkContext());
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = requests.readLine()) != null; System.out.println("done")) {
      String[] f = line.split("\t");
      switch (f[2]) {
        case "pipe" -> pipe(context, f[0], f[1], f[3], f[4], Integer.parseInt(f[5]));
        case "words" -> words(spark, f[0], f[1]);
        case "true" -> commands(context, Integer.parseInt(f[3]));
        default -> throw new IllegalArgumentException(line);
      }
    }
    spark.stop();
  }

  static void pipe(JavaSparkContext context, String in, String out, String mapper, String reducer, int reduces) {
    context.textFile(in)
        .pipe(List.of(mapper))
        .mapToPair(line -> {
          int tab = line.indexOf('\t');
          return tab < 0 ? new Tuple2<>(line, "") : new Tuple2<>(line.substring(0, tab), line.substring(tab + 1));
        })
        .repartitionAndSortWithinPartitions(new HashPartitioner(reduces))
        .map(record -> record._1() + "\t" + record._2())
        .pipe(List.of(reducer))
        .saveAsTextFile(out);
  }

  static void words(SparkSession spark, String in, String out) {
    spark.read().text(in)
        .select(explode(split(col("value"), " ")).as("word"))
        .groupBy("word").count()
        .select(concat_ws("\t", col("word"), col("count")))
        .write().text(out);
  }

  static void commands(JavaSparkContext context, int tasks) {
    context.parallelize(Collections.nCopies(tasks, 0), tasks).foreach(item -> {
      if (new ProcessBuilder("true").start().waitFor() != 0) {
        throw new IllegalStateException("true failed");
      }
    });
  }
}
