package shuffle

import (
	"slices"
	"sync"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// The codecs here speak plain protobuf. They only spare PartitionData's bytes the copies,
// the clearing and the garbage of gRPC's own codec, which cost more than encrypting them.

const dataField protowire.Number = 5

// payloads lends the buffers from which data is sent. gRPC gives each back once it is written.
type payloads struct{ pool sync.Pool }

var payloadPool = &payloads{sync.Pool{New: func() any { return new(make([]byte, messageBytes)) }}}

func (p *payloads) Get(length int) *[]byte {
	buffer := p.pool.Get().(*[]byte)
	*buffer = (*buffer)[:length]
	return buffer
}

func (p *payloads) Put(buffer *[]byte) { p.pool.Put(buffer) }

// sendingCodec takes a PartitionData's Data away from it. That must be from payloadPool.
type sendingCodec struct{ encoding.CodecV2 }

func plainCodec() encoding.CodecV2 { return encoding.GetCodecV2(protocodec.Name) }

func (c sendingCodec) Marshal(v any) (mem.BufferSlice, error) {
	message, ok := v.(*api.PartitionData)
	if !ok || len(message.Data) == 0 {
		return c.CodecV2.Marshal(v)
	}
	data := message.Data
	message.Data = nil
	head, err := proto.Marshal(message)
	head = protowire.AppendVarint(protowire.AppendTag(head, dataField, protowire.BytesType), uint64(len(data)))
	return mem.BufferSlice{mem.SliceBuffer(head), mem.NewBuffer(&data, payloadPool)}, err
}

// receivingCodec serves one stream. A message's Data lasts until the next is received.
type receivingCodec struct {
	encoding.CodecV2
	buffer []byte
}

func (c *receivingCodec) Unmarshal(wire mem.BufferSlice, v any) error {
	message := v.(*api.PartitionData)
	c.buffer = slices.Grow(c.buffer[:0], wire.Len())[:wire.Len()]
	wire.CopyTo(c.buffer)
	for rest := c.buffer; len(rest) > 0; {
		number, kind, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if number == dataField && kind == protowire.BytesType {
			_, _, tagBytes := protowire.ConsumeTag(rest)
			message.Data, _ = protowire.ConsumeBytes(rest[tagBytes:])
		} else if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(rest[:size], message); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return nil
}
