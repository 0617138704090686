package handle

import (
	"sync"
	"sync/atomic"
)

// Counters that every core wrote to would cost more than the rest of a small tensor's life, so each is kept in shards.
const (
	shards = 64
	// unpacedBytes is how much a shard may gain or lose before the pacer hears of it.
	unpacedBytes = 64 << 10
)

type tally struct {
	count, bytes, unpaced atomic.Int64
	_                     [104]byte // The rest of two cache lines, which are fetched together.
}

// shardNumbers tends to give each of the scheduler's processors a number of its own.
var (
	lastShard    atomic.Uint32
	shardNumbers = sync.Pool{New: func() any { return uint8(lastShard.Add(1) % shards) }}
)

// add counts objects that were made, or with negative numbers freed.
func (k *Kind) add(count, bytes int64) {
	number := shardNumbers.Get()
	t := &k.tallies[number.(uint8)]
	shardNumbers.Put(number)
	t.count.Add(count)
	if bytes == 0 {
		return
	}
	t.bytes.Add(bytes)
	if unpaced := t.unpaced.Add(bytes); max(unpaced, -unpaced) >= unpacedBytes {
		if live := liveBytes.Add(t.unpaced.Swap(0)); bytes > 0 {
			pace(live)
		}
	}
}

// Live returns how many objects of the kind exist, and the bytes they hold.
// While others make and free objects, it may be off by those.
func (k *Kind) Live() (count, bytes int64) {
	for i := range k.tallies {
		count, bytes = count+k.tallies[i].count.Load(), bytes+k.tallies[i].bytes.Load()
	}
	return max(count, 0), max(bytes, 0)
}

// LiveObjects counts the objects of every kind.
func LiveObjects() (total int64) {
	kindsMu.Lock()
	defer kindsMu.Unlock()
	for _, kind := range kinds {
		count, _ := kind.Live()
		total += count
	}
	return total
}
