// Command protodeps prints the .proto files that our API imports into a folder.
//
// It prints them from the descriptors in our Go dependencies, so they match the
// runtime by construction and buf needs no registry.
package main

import (
	"fmt"
	"os"
	"strings"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/jhump/protoreflect/v2/protoprint"
	"google.golang.org/genproto/googleapis/api/annotations"
	_ "google.golang.org/genproto/googleapis/api/httpbody"   // registers google/api/httpbody.proto
	_ "google.golang.org/genproto/googleapis/rpc/code"       // registers google/rpc/code.proto
	_ "google.golang.org/genproto/googleapis/rpc/errdetails" // registers google/rpc/error_details.proto
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/slipway/slipway/internal/service/gateway/httprule"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: protodeps FOLDER")
		os.Exit(2)
	}
	if err := printImports(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "protodeps:", err)
		os.Exit(1)
	}
}

func printImports(dir string) error {
	operations, err := withOurRoutes(longrunningpb.File_google_longrunning_operations_proto)
	if err != nil {
		return err
	}
	files := []protoreflect.FileDescriptor{operations}
	for file := range protoregistry.GlobalFiles.RangeFiles {
		if strings.HasPrefix(file.Path(), "google/api/") || strings.HasPrefix(file.Path(), "google/rpc/") {
			files = append(files, file)
		}
	}
	return new(protoprint.Printer).PrintProtosToFileSystem(files, dir)
}

// withOurRoutes returns a copy of file whose methods have the routes that we serve.
func withOurRoutes(file protoreflect.FileDescriptor) (protoreflect.FileDescriptor, error) {
	copied := protodesc.ToFileDescriptorProto(file)
	for i, service := range copied.GetService() {
		for j, method := range service.GetMethod() {
			method.Options = new(descriptorpb.MethodOptions)
			if rule := httprule.Of(file.Services().Get(i).Methods().Get(j)); rule != nil {
				proto.SetExtension(method.GetOptions(), annotations.E_Http, rule)
			}
		}
	}
	return protodesc.NewFile(copied, protoregistry.GlobalFiles)
}
