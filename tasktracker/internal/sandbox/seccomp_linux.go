package sandbox

import (
	"fmt"
	"math"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A rule gives a system call a seccomp action if all its tests hold. The first rule that applies wins, and a call to
// which none applies is allowed.
type rule struct {
	call   uint32
	when   []test
	action uint32
}

// A test is a condition of a seccomp rule: it compares the masked low 32 bits of a system call's argument with a value.
type test struct {
	arg, mask, value uint32
	negate           bool
}

func argIs(arg, value uint32) test { return test{arg: arg, mask: math.MaxUint32, value: value} }

func not(t test) test {
	t.negate = !t.negate
	return t
}

func fail(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

// The offsets of the fields of struct seccomp_data, on a little-endian processor.
const callOffset, archOffset, argsOffset = 0, 4, 16

// x32Calls is the lowest number of a system call of the x32 ABI.
const x32Calls = 0x40000000

var auditArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// compile turns rules into a BPF program. The program refuses the system calls of 32-bit ABIs, which have other
// numbers.
func compile(arch uint32, rules []rule) []bpf.Instruction {
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	program := []bpf.Instruction{
		load(archOffset), bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: arch, SkipTrue: 2},
		load(callOffset), bpf.JumpIf{Cond: bpf.JumpLessThan, Val: x32Calls, SkipTrue: 1},
		bpf.RetConstant{Val: fail(unix.ENOSYS)},
	}
	for _, r := range rules {
		// A failed comparison skips the rule's remaining tests, of three instructions each, and its action.
		skip := func(testsLeft int) uint8 { return uint8(3*testsLeft + 1) }
		program = append(program,
			load(callOffset), bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: r.call, SkipTrue: skip(len(r.when))})
		for i, t := range r.when {
			fails := bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: t.value, SkipTrue: skip(len(r.when) - i - 1)}
			if t.negate {
				fails.Cond = bpf.JumpEqual
			}
			program = append(program, load(argsOffset+8*t.arg), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: t.mask}, fails)
		}
		program = append(program, bpf.RetConstant{Val: r.action})
	}
	return append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW})
}

// installFilter applies rules to the calling thread. With SECCOMP_FILTER_FLAG_NEW_LISTENER it returns the descriptor
// on which the kernel's notices arrive.
func installFilter(rules []rule, flags uintptr) (notices int, err error) {
	arch, known := auditArch[runtime.GOARCH]
	if !known {
		return 0, fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	raw, err := bpf.Assemble(compile(arch, rules))
	if err != nil {
		return 0, err
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		filter[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without SPEC_ALLOW, kernels before 5.16 turn on the Speculative Store Bypass mitigation, which slows every
	// process that has a seccomp filter.
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("install a seccomp filter: %w", errno)
	}
	return int(fd), nil
}
