# The paper's system, for telephone speech. It gives no relevance factor, top-C or voice detection.
task: score_normalisation
features: {sample_rate: 8000, window_ms: 25, hop_ms: 10, num_cepstra: 12}
ubm: {mixtures: 1024, iterations: 10, relevance: 16, top_c: 5}
cohort: {utterances: 110, models: 60}
