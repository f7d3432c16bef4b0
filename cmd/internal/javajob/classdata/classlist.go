package classdata

import (
	_ "embed"
	"strings"
)

// recordedClasses names the classes and lambda expressions that small jobs load, in the format of the JVM's option
// SharedClassListFile. The script record-classes writes it. A JVM skips the names that its jars lack, and loads other
// classes as usual, so a list that is out of date only costs time.
//
//go:embed classes.txt
var recordedClasses string

// firstWithLambdas is the first long-term release of Java that accepts a class list's lines for lambda expressions,
// which start with "@".
const firstWithLambdas = 17

// classList returns the class list recorded, without its lines for lambda expressions if the given release of Java is
// too old for them.
func classList(recorded string, release int) (list []byte) {
	for line := range strings.Lines(recorded) {
		if release >= firstWithLambdas || !strings.HasPrefix(line, "@") {
			list = append(list, line...)
		}
	}
	return list
}
