package jvmtask

import "testing"

func TestAVariableMayReferToOthers(t *testing.T) {
	env := []string{"PATH=/old", "PATH=/bin", "PWD=/work"}
	if got := expandVariables("X=$PATH:${PWD}/a:{{PWD}}/b:$UNSET", env); got != "X=/bin:/work/a:/work/b:" {
		t.Errorf("got %s", got)
	}
}
