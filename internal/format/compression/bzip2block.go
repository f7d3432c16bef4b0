package compression

const (
	maxBlock      = 900_000 // the most bytes in a bzip2 block, before its runs are expanded
	maxCodeBits   = 20
	groupSymbols  = 50 // symbols coded with one Huffman table before the next selector
	maxCodes      = 6
	runA, runB    = 0, 1 // the two bzip2 symbols that encode a run's length in binary
	maxRunDigits  = 20
	shortestCount = 4 // in bzip2's run-length encoding, this many equal bytes are followed by a repeat count
)

// A bzip2Block holds the buffers for decoding a block. Decoding reverses, in order, the Huffman coding, the
// move-to-front transform, the Burrows-Wheeler transform and the run-length encoding. The steps that can fail
// report whether their input was valid.
type bzip2Block struct {
	// column is the last column of the Burrows-Wheeler matrix, in the low byte of each element. After link,
	// the upper 24 bits hold the index of the next element in text order.
	column []uint32
	text   []byte
}

// decode decodes the part of a block after its CRC. The text is valid until the next call.
func (b *bzip2Block) decode(in *bitReader) (text []byte, ok bool) {
	randomised, origin := in.read(1) == 1, in.read(24)
	alphabet := readAlphabet(in)
	codes := make([]huffman, in.read(3))
	if len(alphabet) == 0 || len(codes) < 2 || len(codes) > maxCodes {
		return nil, false
	}
	selectors, ok := readSelectors(in, len(codes))
	for i := range codes {
		ok = ok && codes[i].read(in, len(alphabet)+2)
	}
	if !ok || !b.readColumn(in, alphabet, codes, selectors) || origin >= len(b.column) {
		return nil, false
	}
	b.link()
	b.expand(origin, randomised)
	return b.text, true
}

// readAlphabet reads a two-level bitmap, and returns the byte values that occur in the block.
func readAlphabet(in *bitReader) (alphabet []byte) {
	rows := in.read(16)
	for row := range 16 {
		if rows&(0x8000>>row) == 0 {
			continue
		}
		for c := range 16 {
			if in.read(1) == 1 {
				alphabet = append(alphabet, byte(16*row+c))
			}
		}
	}
	return alphabet
}

// readSelectors returns the index of the Huffman table that each group of symbols uses.
func readSelectors(in *bitReader, codes int) (selectors []byte, ok bool) {
	selectors = make([]byte, in.read(15))
	recent := []byte{0, 1, 2, 3, 4, 5}
	for i := range selectors {
		rank := 0
		for in.read(1) == 1 {
			if rank++; rank == codes {
				return nil, false
			}
		}
		selectors[i] = moveToFront(recent, rank)
	}
	return selectors, true
}

func moveToFront(list []byte, rank int) byte {
	c := list[rank]
	copy(list[1:], list[:rank])
	list[0] = c
	return c
}

func (b *bzip2Block) readColumn(in *bitReader, recent []byte, codes []huffman, selectors []byte) bool {
	b.column = b.column[:0]
	last, digits := len(recent)+1, 0
	for _, selector := range selectors {
		for range groupSymbols {
			symbol, count := codes[selector].next(in), 1
			switch {
			case symbol < 0 || in.short || digits > maxRunDigits:
				return false
			case symbol == last:
				return true
			case symbol == runA || symbol == runB:
				count, digits = (symbol+1)<<digits, digits+1
			default:
				digits = 0
				moveToFront(recent, symbol-1)
			}
			if len(b.column)+count > maxBlock {
				return false
			}
			for range count {
				b.column = append(b.column, uint32(recent[0]))
			}
		}
	}
	return false
}

// link prepares the inverse Burrows-Wheeler transform: a counting sort finds each byte's successor in the
// text.
func (b *bzip2Block) link() {
	var starts [256 + 1]int
	for _, c := range b.column {
		starts[c+1]++
	}
	for c := 1; c < len(starts); c++ {
		starts[c] += starts[c-1]
	}
	for i, c := range b.column {
		b.column[starts[byte(c)]] |= uint32(i) << 8
		starts[byte(c)]++
	}
}

func (b *bzip2Block) expand(origin int, randomised bool) {
	text, at := b.text[:0], b.column[origin]>>8
	flip, flips := -1, 0
	if randomised {
		flip = int(flipGaps[0]) - 2
	}
	var previous byte
	equal := 0
	for i := range b.column {
		c := byte(b.column[at])
		if at = b.column[at] >> 8; i == flip {
			flips++
			c, flip = c^1, flip+int(flipGaps[flips%len(flipGaps)])
		}
		switch {
		case equal == shortestCount:
			for range c {
				text = append(text, previous)
			}
			equal = 0
		case c == previous:
			text, equal = append(text, c), equal+1
		default:
			text, equal, previous = append(text, c), 1, c
		}
	}
	b.text = text
}

// A huffman decodes a canonical Huffman code. The arrays are indexed by the length of a code word.
type huffman struct {
	limit    [maxCodeBits + 1]int // by length, the first code word that is longer, left-aligned in maxCodeBits
	base     [maxCodeBits + 1]int // by length, what to add to a code word to get its index in symbols
	symbols  []uint16
	shortest int
}

// read reads the code length of each symbol, stored as a delta from the previous length, and builds the
// tables.
func (h *huffman) read(in *bitReader, symbols int) bool {
	lengths := make([]int, symbols)
	length := in.read(5)
	h.shortest = maxCodeBits
	for i := range lengths {
		for steps := 0; in.read(1) == 1; steps++ {
			if length += 1 - 2*in.read(1); steps > 2*maxCodeBits {
				return false
			}
		}
		if length < 1 || length > maxCodeBits {
			return false
		}
		lengths[i], h.shortest = length, min(h.shortest, length)
	}
	word := 0
	for n := 1; n <= maxCodeBits; n++ {
		h.base[n] = len(h.symbols) - word
		for symbol, length := range lengths {
			if length == n {
				h.symbols, word = append(h.symbols, uint16(symbol)), word+1
			}
		}
		h.limit[n], word = word<<(maxCodeBits-n), word<<1
	}
	return true
}

// next decodes one Huffman symbol, or returns -1 for bad or truncated input. Peeking maxCodeBits
// never passes the end of a valid file, because a 48-bit magic number follows every block.
func (h *huffman) next(in *bitReader) int {
	padded := in.peek(maxCodeBits)
	for n := h.shortest; n <= maxCodeBits && !in.short; n++ {
		if padded < h.limit[n] {
			in.pos += n
			return int(h.symbols[h.base[n]+padded>>(maxCodeBits-n)])
		}
	}
	return -1
}

// flipGaps are the distances, fixed by the format, between the bytes of a
// randomised block whose lowest bit is flipped.
var flipGaps = [512]uint16{
	619, 720, 127, 481, 931, 816, 813, 233, 566, 247, 985, 724, 205, 454, 863, 491,
	741, 242, 949, 214, 733, 859, 335, 708, 621, 574, 73, 654, 730, 472, 419, 436,
	278, 496, 867, 210, 399, 680, 480, 51, 878, 465, 811, 169, 869, 675, 611, 697,
	867, 561, 862, 687, 507, 283, 482, 129, 807, 591, 733, 623, 150, 238, 59, 379,
	684, 877, 625, 169, 643, 105, 170, 607, 520, 932, 727, 476, 693, 425, 174, 647,
	73, 122, 335, 530, 442, 853, 695, 249, 445, 515, 909, 545, 703, 919, 874, 474,
	882, 500, 594, 612, 641, 801, 220, 162, 819, 984, 589, 513, 495, 799, 161, 604,
	958, 533, 221, 400, 386, 867, 600, 782, 382, 596, 414, 171, 516, 375, 682, 485,
	911, 276, 98, 553, 163, 354, 666, 933, 424, 341, 533, 870, 227, 730, 475, 186,
	263, 647, 537, 686, 600, 224, 469, 68, 770, 919, 190, 373, 294, 822, 808, 206,
	184, 943, 795, 384, 383, 461, 404, 758, 839, 887, 715, 67, 618, 276, 204, 918,
	873, 777, 604, 560, 951, 160, 578, 722, 79, 804, 96, 409, 713, 940, 652, 934,
	970, 447, 318, 353, 859, 672, 112, 785, 645, 863, 803, 350, 139, 93, 354, 99,
	820, 908, 609, 772, 154, 274, 580, 184, 79, 626, 630, 742, 653, 282, 762, 623,
	680, 81, 927, 626, 789, 125, 411, 521, 938, 300, 821, 78, 343, 175, 128, 250,
	170, 774, 972, 275, 999, 639, 495, 78, 352, 126, 857, 956, 358, 619, 580, 124,
	737, 594, 701, 612, 669, 112, 134, 694, 363, 992, 809, 743, 168, 974, 944, 375,
	748, 52, 600, 747, 642, 182, 862, 81, 344, 805, 988, 739, 511, 655, 814, 334,
	249, 515, 897, 955, 664, 981, 649, 113, 974, 459, 893, 228, 433, 837, 553, 268,
	926, 240, 102, 654, 459, 51, 686, 754, 806, 760, 493, 403, 415, 394, 687, 700,
	946, 670, 656, 610, 738, 392, 760, 799, 887, 653, 978, 321, 576, 617, 626, 502,
	894, 679, 243, 440, 680, 879, 194, 572, 640, 724, 926, 56, 204, 700, 707, 151,
	457, 449, 797, 195, 791, 558, 945, 679, 297, 59, 87, 824, 713, 663, 412, 693,
	342, 606, 134, 108, 571, 364, 631, 212, 174, 643, 304, 329, 343, 97, 430, 751,
	497, 314, 983, 374, 822, 928, 140, 206, 73, 263, 980, 736, 876, 478, 430, 305,
	170, 514, 364, 692, 829, 82, 855, 953, 676, 246, 369, 970, 294, 750, 807, 827,
	150, 790, 288, 923, 804, 378, 215, 828, 592, 281, 565, 555, 710, 82, 896, 831,
	547, 261, 524, 462, 293, 465, 502, 56, 661, 821, 976, 991, 658, 869, 905, 758,
	745, 193, 768, 550, 608, 933, 378, 286, 215, 979, 792, 961, 61, 688, 793, 644,
	986, 403, 106, 366, 905, 644, 372, 567, 466, 434, 645, 210, 389, 550, 919, 135,
	780, 773, 635, 389, 707, 100, 626, 958, 165, 504, 920, 176, 193, 713, 857, 265,
	203, 50, 668, 108, 645, 990, 626, 197, 510, 357, 358, 850, 858, 364, 936, 638,
}
