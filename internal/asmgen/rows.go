package asmgen

// rows holds the folds and updates of Softmax, LogSoftmax and the cross-entropy losses. Package
// kernel runs them in the right order. For example, a softmax is FoldMax, UpdateBegin, FoldExp,
// UpdateInvert and FoldNormalize. In these names, an element's share is its probability, and the rest
// is the elements that are below the row's maximum.
var rows = family{
	name: "rows",
	folds: []fold{
		{name: "FoldMax", formula: "Max = max(Max, x)", body: foldMax},
		{name: "FoldExp", formula: "dst = e(x); Sum += e(x)", body: foldExp, prefetches: true},
		{name: "FoldExpDot", formula: "dst = e(x); Sum += e(x); Weight += g·e(x)/lift, unless x is −Inf", body: foldExpDot, prefetches: true, cutOn: []arch{avx512, avx2}},
		{name: "FoldExpTotal", formula: "dst = e(x); Sum += e(x); Weight += g", body: foldExpTotal, prefetches: true, cutOn: []arch{avx2}},
		{name: "FoldRest", formula: "Ties += 1 if x == Max, else Sum += e(x)", body: foldRest, prefetches: true, cutOn: []arch{avx2}},
		{name: "FoldDot", formula: "Sum += x·lift; Weight += x·g; TermSizes += |x·g|; LostGrad = max(LostGrad, 1 + |g|) if x is subnormal or 0", body: foldDot, prefetches: true},
		{name: "FoldTotal", formula: "Weight += g", body: foldTotal},
		{name: "FoldEntropy", formula: "Weight += g·(Max − x + Log), unless g is 0", body: foldEntropy},
		{name: "FoldNormalize", formula: "dst = g·Weight", body: foldNormalize},
		{name: "FoldShare", formula: "dst = Weight·dst/lift", body: foldShare},
		{name: "FoldSoftmaxGrad", formula: "dst = Inverse·(g − Weight)·dst/lift, with 0 for g if dst is 0", body: foldSoftmaxGrad},
		{name: "FoldCentred", formula: "dst = x·(g − Weight); Peak = max(Peak, about |dst|)", body: foldCentred},
		{name: "FoldResidual", formula: "dst = (g − Weight·dst/lift)·Scale", body: foldResidual},
		{name: "FoldLogShare", formula: "dst = x − Max − Log", body: foldLogShare},
		{name: "FoldScaledLogShare", formula: "dst = (x − Max − Log)·Scale", body: foldScaledLogShare},
		{name: "FoldSpread", formula: "dst = Scale", body: foldSpread},
	},
	overlapped: []fold{
		{name: "OverlappedSoftmax", formula: "dst = g·Weight; g = e(x); Sum += e(x), given Shift = 0; NextMax = max(NextMax, next)", body: overlappedSoftmax, prefetches: true},
		{name: "OverlappedLogSoftmax", formula: "dst = g − LastMax − Log; Ties += 1 if x == Max, else Sum += e(x), given Shift = 0; NextMax = max(NextMax, next)", body: overlappedLogSoftmax, prefetches: true},
	},
	updates: []update{
		{name: "UpdateBegin", formula: "Shift, Rounder, Floor = what e needs for this Max; Sum = lift", body: updateBegin},
		{name: "UpdateBeginRest", formula: "Shift, Rounder, Floor = what e needs for this Max; Sum, Ties = 0, 0", body: updateBeginRest},
		{name: "UpdateInvert", formula: "Weight = 1/(D·lift)", body: updateInvert},
		{name: "UpdateDivide", formula: "Inverse = 1/D; Weight = Weight/D", body: updateDivide},
		{name: "UpdateShareOut", formula: "Log = −Scale·Weight/(D·lift); Weight = Scale/D", body: updateShareOut},
		{name: "UpdateLog", formula: "Log = log(Ties + Sum/e(Max))", body: updateLog},
		{name: "AdvanceSoftmax", formula: "UpdateInvert; LastMax, Max, NextMax = Max, NextMax, −Inf; UpdateBegin", body: advanceRows(updateInvert, updateBegin)},
		{name: "AdvanceLogSoftmax", formula: "UpdateLog; LastMax, Max, NextMax = Max, NextMax, −Inf; UpdateBeginRest", body: advanceRows(updateLog, updateBeginRest)},
	},
	fusedOps: []fusedOp{
		{name: "ShortSoftmax", formula: "exp(x)/Σ exp(x)", steps: []step{
			{update: startMax}, {fold: foldMax}, {update: updateBegin}, {fold: foldExp}, {update: updateInvert}, {fold: foldNormalize},
		}},
		{name: "ShortLogSoftmax", formula: "x − log Σ exp(x)", steps: []step{
			{update: startMax}, {fold: foldMax}, {update: updateBeginRest}, {fold: foldRest}, {update: updateLog}, {fold: foldLogShare},
		}},
	},
}
