// Calls one tool through the generic service and through its typed method, and prints the replies.
package main

import (
	"context"
	"fmt"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"manydoor/tools/linuxpb"
	manydoorv1 "manydoor/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Debian's gRPC encodes with an older protobuf library than the one that its protoc-gen-go writes code for.
type codec struct{}

func (codec) Name() string                       { return "proto" }
func (codec) Marshal(v any) ([]byte, error)      { return proto.Marshal(v.(proto.Message)) }
func (codec) Unmarshal(data []byte, v any) error { return proto.Unmarshal(data, v.(proto.Message)) }

func main() {
	encoding.RegisterCodec(codec{})
	connection := must(grpc.Dial(os.Args[1], grpc.WithInsecure()))
	ctx := metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+os.Args[2])

	generic := manydoorv1.NewCapabilitiesClient(connection)
	call := &manydoorv1.CallToolRequest{Name: "linux_service", ArgumentsJson: `{"errno": 2, "scope": "class"}`}
	fmt.Println(must(generic.CallTool(ctx, call)).ResultJson)
	_, err := generic.CallTool(ctx, &manydoorv1.CallToolRequest{Name: "linux_missing"})
	fmt.Println(status.Code(err))

	errno := int64(1 << 60)
	request := &linuxpb.ServiceRequest{Errno_: &errno, Scope: linuxpb.ServiceRequest_Scope_public_.Enum()}
	fmt.Println(must(linuxpb.NewToolsClient(connection).METHOD(ctx, request)).GetResult())
}
