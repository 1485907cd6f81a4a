"""R-Norm (Vandyke et al.): regression from a probe's scores against all clients to ideal ones."""
