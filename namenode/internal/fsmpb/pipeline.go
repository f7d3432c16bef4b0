package fsmpb

// PipelineIndex returns the index of the log entry that last set the pipeline of an open block. It is the lowest
// index among the block's locations: that entry set them all, and only a datanode that was chosen later to join the
// pipeline has a higher index.
func (b *Block) PipelineIndex() (index uint64) {
	for i, l := range b.Locations {
		if i == 0 || l.Index < index {
			index = l.Index
		}
	}
	return index
}

// PipelineAndJoining returns the datanodes of an open block's pipeline, and those that have been
// chosen to join it.
func (b *Block) PipelineAndJoining() (nodes []uint64) {
	set := b.PipelineIndex()
	for _, l := range b.Locations {
		if l.State == Valid || l.Index > set {
			nodes = append(nodes, l.Node)
		}
	}
	return nodes
}
