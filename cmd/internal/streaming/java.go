package streaming

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tusk/tusk/internal/mapred/jobconf"
)

var (
	// javaClass matches a mapper, combiner or reducer command that can only be the name of a Java class.
	javaClass = regexp.MustCompile(`^(org|com)(\.[a-z]\w*)+\.[A-Z][\w$]*$`)
	// anyClass matches a command that may be a class in one of a job's -libjars.
	anyClass = regexp.MustCompile(`^([a-z]\w*\.)*[A-Z][\w$]*$`)
	// identityClass matches Hadoop's IdentityMapper and IdentityReducer, which Tusk's streaming imitates without Java.
	identityClass = regexp.MustCompile(`\.Identity(Mapper|Reducer)$`)
)

// classOptions maps each streaming option whose value is a Java class to the configuration key that it sets.
var classOptions = map[string]string{
	"inputformat": jobconf.InputFormatKey, "outputformat": jobconf.OutputFormatKey, "partitioner": jobconf.PartitionerKey,
}

// NeedsJava reports whether a streaming job's arguments name Java code that Program does not imitate, so that only
// Hadoop's streaming jar can run the job.
func NeedsJava(args []string) bool {
	hasJars := slices.Contains(args, "-libjars")
	for i := 0; i+1 < len(args); i++ {
		option, value := strings.TrimLeft(args[i], "-"), args[i+1]
		if option == args[i] {
			continue
		}
		switch option {
		case "mapper", "combiner", "reducer":
			isClass := javaClass.MatchString(value) || hasJars && anyClass.MatchString(value) && value != "NONE"
			if isClass && !identityClass.MatchString(value) {
				return true
			}
		case "inputreader":
			return true
		case "io":
			if !strings.EqualFold(value, "text") {
				return true
			}
		default:
			if key := classOptions[option]; key != "" {
				if _, err := jobconf.Parse(map[string]string{jobconf.MapperKey: "", key: value}); err != nil {
					return true
				}
			}
		}
	}
	return false
}
