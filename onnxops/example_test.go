package onnxops_test

import (
	"fmt"
	"log"
	"os"

	"github.com/advancedclimatesystems/gonnx"
	"gorgonia.org/tensor"

	"github.com/activation/activation/onnxops"
)

func ExampleLoad() {
	x := tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(3, 2, 5, 5))
	file, err := os.ReadFile("testdata/model.onnx")
	if err != nil {
		log.Fatal(err)
	}

	model, err := onnxops.Load(file)
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := model.Run(gonnx.Tensors{"x": x})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs["y"].Shape())
	// Output: (3, 5)
}

func ExampleInstall() {
	x := tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(3, 2, 5, 5))

	model, err := gonnx.NewModelFromFile("testdata/model.onnx")
	if err != nil {
		log.Fatal(err)
	}
	onnxops.Install(model)
	outputs, err := model.Run(gonnx.Tensors{"x": x})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs["y"].Shape())
	// Output: (3, 5)
}
