version: v2
lint:
  use:
    - STANDARD
  except:
    # A .proto file lives in the directory of its Go package.
    - PACKAGE_DIRECTORY_MATCH
  ignore_only:
    # Hadoop fixes these numbers, and its zero values have a meaning.
    ENUM_ZERO_VALUE_SUFFIX:
      - proto/hadooppb
    ENUM_FIRST_VALUE_ZERO:
      - proto/hadooppb
    FIELD_NOT_REQUIRED:
      - proto/hadooppb
