package auth

// BlockTokenPassword returns the signature that belongs to a block token's claims. A datanode needs
// it for SASL, in which a Hadoop client proves that it has the signature without sending it.
func (s Secret) BlockTokenPassword(clusterID string, claims []byte) []byte {
	return s.Sign(tokenPurpose(clusterID), claims)
}
