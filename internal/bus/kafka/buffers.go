package kafka

import (
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// buffers reuses the memory that batches are decompressed into. Left to the collector,
// each few megabytes of events would have it walk through every rule.
type buffers struct {
	bySize [bits.UintSize + maxGrowth]sync.Pool // of *[]byte, by the bit length of their capacity
}

// A batch is taken to grow at most 2^maxGrowth-fold. A larger buffer would cost more to clear than it saves.
const maxGrowth = 4

// GetDecompressBytes implements [kgo.PoolDecompressBytes]. The client grows a buffer that is too small.
func (b *buffers) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	least := bits.Len(uint(len(compressed)))
	for size := least + maxGrowth; size >= least; size-- {
		if buffer, ok := b.bySize[size].Get().(*[]byte); ok {
			return *buffer
		}
	}
	return nil
}

// PutDecompressBytes implements [kgo.PoolDecompressBytes].
func (b *buffers) PutDecompressBytes(buffer []byte) {
	b.bySize[bits.Len(uint(cap(buffer)))].Put(&buffer)
}
