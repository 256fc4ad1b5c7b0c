package shuffle

import (
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

// FuzzCodecsSpeakProtobuf holds both codecs to what the library makes of the same bytes.
func FuzzCodecsSpeakProtobuf(f *testing.F) {
	whole, err := proto.Marshal(&api.PartitionData{Maps: []uint32{0, 300}, Lengths: []uint64{2, 1}, Lost: []uint32{7}, Cause: "gone", Data: []byte("abc")})
	must.OK(f, err)
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		want, got, again := &api.PartitionData{}, &api.PartitionData{}, &api.PartitionData{}
		wantErr := proto.Unmarshal(wire, want)
		if err := new(receivingCodec).Unmarshal(mem.BufferSlice{mem.SliceBuffer(wire)}, got); (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, want %v", err, wantErr)
		}
		if wantErr != nil {
			return
		}
		got.Data = append(*payloadPool.Get(0), got.Data...)
		sent, err := sendingCodec{plainCodec()}.Marshal(got)
		must.OK(t, err)
		defer sent.Free()
		if must.OK(t, proto.Unmarshal(sent.Materialize(), again)); !proto.Equal(again, want) {
			t.Fatalf("got %v, want %v", again, want)
		}
	})
}
