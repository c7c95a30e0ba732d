import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import weka.classifiers.trees.J48;
import weka.core.Instances;

/**
 * Takes a training and a held-out ARFF file, and warms J48 up. Then, for each line of input, fits
 * it once and prints the seconds, the number of leaves and the held-out accuracy.
 */
public class J48Timer {
  static final long WARM_UP_NANOSECONDS = 3_000_000_000L;

  static Instances read(String path) throws Exception {
    try (BufferedReader file = new BufferedReader(new FileReader(path, StandardCharsets.UTF_8))) {
      Instances rows = new Instances(file);
      rows.setClassIndex(rows.numAttributes() - 1);
      return rows;
    }
  }

  public static void main(String[] paths) throws Exception {
    Instances training = read(paths[0]), heldOut = read(paths[1]);
    for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP_NANOSECONDS; ) {
      new J48().buildClassifier(training);
    }
    System.out.println("warm");
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    while (requests.readLine() != null) {
      J48 tree = new J48();
      long start = System.nanoTime();
      tree.buildClassifier(training);
      double seconds = (System.nanoTime() - start) / 1e9, correct = 0;
      for (int i = 0; i < heldOut.numInstances(); i++) {
        if (tree.classifyInstance(heldOut.instance(i)) == heldOut.instance(i).classValue()) {
          correct++;
        }
      }
      System.out.println(
          seconds + " " + tree.measureNumLeaves() + " " + correct / heldOut.numInstances());
    }
  }
}
