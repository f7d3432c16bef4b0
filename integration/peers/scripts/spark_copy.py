"""Copies the lines of a text file to a directory: spark_copy.py FROM TO."""
import sys

from pyspark import SparkContext

SparkContext().textFile(sys.argv[1], 1).saveAsTextFile(sys.argv[2])
