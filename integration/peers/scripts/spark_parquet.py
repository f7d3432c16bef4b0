"""Reads "KEY NUMBER" lines, stores them as Parquet by key, and sums what it reads back.

Arguments: TEXT PARQUET SUMS, on the default file system.
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

text, parquet, sums = sys.argv[1:]
spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 2).getOrCreate()
words = F.split("value", " ")
rows = spark.read.text(text).select(words[0].alias("key"), words[1].cast("long").alias("number"))
rows.write.partitionBy("key").parquet(parquet)
totals = spark.read.parquet(parquet).groupBy("key").agg(F.count("*"), F.sum("number"))
totals.coalesce(1).sortWithinPartitions("key").write.csv(sums)
