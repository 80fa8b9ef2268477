package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

//go:embed peers.py
var peersScript string

// python is a running peers.py.
type python struct {
	versions string
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

// startPython holds PyTorch to AVX2 if path is "avx2". ONNX Runtime has no such switch.
func startPython(program, path string) (*python, error) {
	p := &python{cmd: exec.Command(program, "-c", peersScript)}
	p.cmd.Stderr = os.Stderr
	p.cmd.Env = append(os.Environ(), "KMP_BLOCKTIME=2") // ms; calls come far closer than that
	if path == "avx2" {
		p.cmd.Env = append(p.cmd.Env, "ATEN_CPU_CAPABILITY=avx2", "ONEDNN_MAX_CPU_ISA=AVX2", "MKL_ENABLE_INSTRUCTIONS=AVX2")
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if p.requests, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.replies = json.NewDecoder(stdout)
	if err := p.replies.Decode(&p.versions); err != nil {
		return nil, fmt.Errorf("%s needs torch, onnx and onnxruntime: %w", program, p.stop())
	}
	return p, nil
}

func (p *python) stop() error {
	if err := p.requests.Close(); err != nil {
		return err
	}
	return p.cmd.Wait()
}

// contender returns nil if there is no Python.
func (p *python) contender(peer string, j job) contender {
	if p == nil {
		return nil
	}
	return func(calls int) (time.Duration, error) {
		request := struct {
			job
			Peer  string `json:"peer"`
			Calls int    `json:"calls"`
		}{j, peer, calls}
		if err := json.NewEncoder(p.requests).Encode(request); err != nil {
			return 0, err
		}
		var seconds float64 // null leaves it 0
		if err := p.replies.Decode(&seconds); err != nil {
			return 0, fmt.Errorf("%s on %s: %w", peer, j.Op, err)
		}
		return time.Duration(seconds * float64(time.Second)), nil
	}
}
