package loopback

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// TCP states, as the kernel numbers them.
const (
	tcpEstablished = 1
	tcpListen      = 10
)

// A socket is what the kernel reports about a TCP socket.
type socket struct {
	local, remote netip.AddrPort
	state         uint8
	uid           uint32
	// inode is zero if no process holds the socket: it has been closed, or has not been accepted yet.
	inode uint32
}

func (s socket) connects(local, remote netip.AddrPort) bool {
	return s.state != tcpListen && s.local == local && s.remote == remote
}

// socketID is the kernel's inet_diag_sockid. Its ports and addresses are big-endian.
type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                [2]uint32
}

// diagRequest is a netlink header and the kernel's inet_diag_req_v2.
type diagRequest struct {
	Header           unix.NlMsghdr
	Family, Protocol uint8
	_                [2]uint8
	States           uint32
	ID               socketID
}

// diagAnswer is the kernel's inet_diag_msg.
type diagAnswer struct {
	Family, State uint8
	_             [2]uint8
	ID            socketID
	_             [3]uint32
	UID, Inode    uint32
}

// anyValue is the wildcard for the TCP state and the socket cookie in a sock_diag request.
const anyValue = 1<<32 - 1

// findSocket asks the kernel, through sock_diag(7), for the TCP socket that would receive a packet sent from remote
// to local. That is a listener if no connected socket matches. The error is ENOENT if there is neither.
func findSocket(local, remote netip.AddrPort) (socket, error) {
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: anyValue}
	request.Header = unix.NlMsghdr{
		Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST,
	}
	if local.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	request.ID.Cookie = [2]uint32{anyValue, anyValue}
	binary.BigEndian.PutUint16(request.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(request.ID.RemotePort[:], remote.Port())
	copy(request.ID.Local[:], local.Addr().AsSlice())
	copy(request.ID.Remote[:], remote.Addr().AsSlice())
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return socket{}, err
	}
	if message, err = askKernel(message); err != nil {
		return socket{}, err
	}
	return parseAnswer(message)
}

// askKernel sends one sock_diag message, and returns the answer, which the kernel queues before the send returns.
func askKernel(message []byte) ([]byte, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	answer := make([]byte, 512)
	n, from, err := unix.Recvfrom(fd, answer, unix.MSG_DONTWAIT)
	if err != nil {
		return nil, err
	}
	if sender, ok := from.(*unix.SockaddrNetlink); !ok || sender.Pid != 0 {
		return nil, errors.New("the answer did not come from the kernel")
	}
	return answer[:n], nil
}

func parseAnswer(message []byte) (socket, error) {
	r := bytes.NewReader(message)
	var header unix.NlMsghdr
	if err := binary.Read(r, binary.NativeEndian, &header); err != nil {
		return socket{}, err
	}
	if header.Type != unix.SOCK_DIAG_BY_FAMILY {
		var negatedErrno int32
		if err := binary.Read(r, binary.NativeEndian, &negatedErrno); err != nil {
			return socket{}, err
		}
		return socket{}, unix.Errno(-negatedErrno)
	}
	var answer diagAnswer
	if err := binary.Read(r, binary.NativeEndian, &answer); err != nil {
		return socket{}, err
	}
	address := func(ip [16]byte, port [2]byte) netip.AddrPort {
		addr := netip.AddrFrom16(ip).Unmap()
		if answer.Family == unix.AF_INET {
			addr = netip.AddrFrom4([4]byte(ip[:]))
		}
		return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(port[:]))
	}
	return socket{
		local:  address(answer.ID.Local, answer.ID.LocalPort),
		remote: address(answer.ID.Remote, answer.ID.RemotePort),
		state:  answer.State, uid: answer.UID, inode: answer.Inode,
	}, nil
}
