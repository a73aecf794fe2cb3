// The two functions come from TVM's runtime, which this library is linked to.
bool peer_cannot_nest;
