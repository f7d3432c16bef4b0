// Package datatransfer speaks Hadoop's data transfer protocol, the only one in
// which blocks travel. It holds the framing that both ends share, and the
// client's side of reading, writing and copying one block.
//
// # Framing
//
// Numbers are big-endian. A message is a protobuf behind its length as a varint.
//
//	request: version = 28 (2) | operation (1) | message
//	reply:   message
//	packet:  4 + len(sums) + len(data) (4) | len(header) (2) | header | sums | data
//	header:  protobuf of offset = 1, seqno = 2, last = 3, len(data) = 4, sync = 5
//	ack:     message of seqno = 1, a status for each node = 2, reason = 1000
//
// A read is a request, a reply and packets, of which the last is empty. A write
// is a request, a reply once the whole pipeline stands, and then packets, each
// acknowledged in order when every node holds it. The acknowledgement of a last
// or sync packet also means that every node has synced. A writer that asked to
// keep its connection may send another request once the last is acknowledged.
//
// # Reading in place
//
// To a reader on its own machine that asks for it, a datanode sends the path of the
// replica's file and then only its sums. That is a short cut and no more: at the
// first byte that is not in memory, or fails its sum, the reader asks for packets.
// So a hung disk cannot hold it, and no verdict on a replica rests on a path.
//
// # Silence
//
// Each end of a link times only its neighbour. To a peer that states its
// timeout, a datanode sends signs of life however slow its disk or the rest of
// the pipeline. So silence singles out a frozen node, and the neighbour that
// hears it names that node to the writer.
package datatransfer
