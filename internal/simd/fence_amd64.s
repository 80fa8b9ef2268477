//go:build !purego

#include "textflag.h"

TEXT ·StoreFence(SB), NOSPLIT, $0-0
	SFENCE
	RET
