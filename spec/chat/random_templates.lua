-- Seeded random templates over the variables of fixtures/sample.json. Most expressions are well typed, so that they
-- get past their first operation.
local new_random = require("spec.support.random")

-- `$x` stands for an expansion of the rule x.
local RULES = {
  S = [=[s ; w ; messages[0].content ; messages[1]['content'] ; '' ; ',' ; 'l' ; ' a b  c ' ; "it's" ; 'x\ny\r\n\nz\n'
    ; '12' ; '-1.5' ; '<é>"\\' ; 'ΟΔΟΣ ǆ' ; bos_token ;; $S + $S ; $A ~ $A ; ($S * 2) ; ($S)[$I:$I] ; ($S)[$I::$I]
    ; ($S).strip() ; ($S).lstrip($S) ; ($S).rstrip($S) ; ($S).replace($S, $S) ; ($S).replace($S, $S, $I) ; ($A)|trim
    ; ($S).upper() ; ($S).title() ; ($S)|title ; ($S)|lower ; ($S)|capitalize ; ($A)|string ; ($A)|tojson
    ; ($A)|tojson(indent=$I) ; ($A)|tojson(true, sort_keys=true, separators=(',', ':')) ; ($L)|join($S)
    ; ($S).join(($S).split()) ; ($S)|indent($I, $B, $B) ; ($S)|reverse ; ($S).removeprefix($S) ; ($S).removesuffix($S)
    ; ('%s and %r' % ($A, $A)) ; '{} {x}'.format($A, x=$A) ; '%03d %.2f'|format($I, $N) ; (($S)|safe + $S)|tojson]=],
  I = [=[0 ; 1 ; 2 ; -1 ; -3 ; n ; 10 ;; ($L)|length ; ($S)|length ; $I + $I ; $I - $I ; ($I * $I) ; ($I) // ($I)
    ; ($I) % ($I) ; ($A)|int ; ($I)|abs ; ($S).find($S) ; ($S).rfind($S, $I) ; ($S).count($S) ; ($L).count($A)
    ; -($I)]=],
  N = [=[f ; 0.1 ; 1e22 ; 1.0 ; 0.125 ; -0.00002 ; 3 ;; $I ; $N + $N ; $N * $N ; $N / $N ; $N // $N ; $N % $N ; $N - $N
    ; (($N) ** 2) ; ($A)|float ; ($N)|round(2) ; ($N)|round ; ($N)|round(1, 'floor') ; -($N)]=],
  B = [=[true ; False ;; $A == $A ; $A != $A ; $N < $N ; $S >= $S ; $L <= $L ; $I < $I <= $I ; $S in $S ; $A not in $L
    ; $A in $D ; not $A ; ($A) is $T ; ($A) is not $T ; ($S).startswith($S) ; ($S).endswith(($S, $S), $I)
    ; ($S).isalpha() ; ($S).isdigit() ; ($S).isspace() ; ($I) is divisibleby 3 ; ($I) is odd ; ($S) is lower]=],
  T = [=[defined ; undefined ; none ; string ; mapping ; number ; integer ; float ; boolean ; sequence ; iterable ; true
    ; false ; callable ;;]=],
  L = [=[l ; e ; messages ; d.a ; ['b', 'A', 'a'] ;; [$A, $A] ; ($L + $L) ; ($L)[$I:] ; ($L)[:$I:$I] ; ($S).split($S)
    ; ($S).split(none, $I) ; ($S).rsplit($S, $I) ; ($S).rsplit(none, $I) ; ($S).splitlines($B) ; ($S).partition($S)|list
    ; ($S).rpartition($S)|list ; ($A)|list ; range($I, $I)|list ; ($L)|sort ; ($L)|sort(reverse=true) ; ($D)|dictsort
    ; ($L)|unique|list ; ($L)|reverse|list ; ($L)|select('$T')|list ; ($L)|reject|list ; ($L)|map('string')|list
    ; ($L)|map(attribute='role')|list ; ($L)|selectattr('role', 'equalto', 'user')|list ; ($D)|items|list
    ; ($L)|rejectattr('content')|list ; ($D).values()|list ; ($D).items()|list]=],
  D = [=[d ; messages[2] ; {} ;; {$S: $A, 'b': $A} ; {$I: $A} ; dict(k=$A)]=],
  A = [=[z ; u ; v ; none ; ns.x ; s ; n ; l ; d ; f ;; $S ; $S ; $I ; $N ; ($B) ; $L ; $D ; ($A or $A) ; ($A and $A)
    ; ($A if $A else $A) ; ($A if $B) ; ($A)[$I] ; ($D)[$S] ; ($A).b ; ($D).get($S, $A) ; ($A)|default($A) ; ($A, $A)
    ; ($A)|default($A, true) ; ($L)|first ; ($L)|last ; ($L)|max ; ($L)|min ; ($L)|sum ; m($A) ; m(q=$A, p=$A)]=],
  C = [=[loop.index ; loop.revindex0 ; loop.first ; loop.last ; loop.length ; loop.previtem ; loop.nextitem
    ; loop.cycle(1, 2) ; loop.changed(v) ;;]=],
  O = "{% ; {% ; {%- ; {%+ ;;",
  E = "%} ; %} ; -%} ; +%} ;;",
  W = "_ ; _ ; _x_ ; ↵ ; ↵__ ; _↵↵_y↵ ;;",
  X = [=[$W ; {{ v }} ; {{ ns.x }} ;; {{ $A }} ; {{ $A }} ; $W{{- $A -}}$W ; $X$X ; $X$W$X ; $O set v = $A $E$X
    ; $O set ns.x = $A $E$X ; $O if $A $E$X$O elif $B $E$X$O else $E$X$O endif $E ; $W{# c #}$W ; $W{#- c -#}$W
    ; $O for v in $L $E$X{{ $C }}$O endfor $E ; $O for v in $A if $B $E{{ $C }}$X$O else $E$X$O endfor $E
    ; $O for v in $L $E$X{% if $B %}{% break %}{% elif $B %}{% continue %}{% endif %}$X{% else %}!$O endfor $E
    ; $O for k, v in ($D).items() $E{{ k }}$X$O endfor $E ; $O set v $E$X$O endset $E{{ v }}
    ; $O filter upper $E$X$O endfilter $E ; $O with v = $A $E$X$O endwith $E ; $W$O raw %}$W{{$W$O endraw $E$W
    ; $O generation $E$X$O endgeneration $E]=],
}

local PRELUDE = "{% set ns = namespace(x=1) %}{% set v = 0 %}{% macro m(p, q=2) %}<{{ p }}|{{ q }}>{% endmacro %}"
local TYPES = { "S", "I", "N", "L", "D", "A" }

local leaves, branches = {}, {}
for name, rule in pairs(RULES) do
  for forms, text in pairs({ [leaves] = rule:match("^(.*);;"), [branches] = rule:match(";;(.*)") }) do
    forms[name] = {}
    for form in text:gmatch("[^;]+") do
      table.insert(forms[name], (form:gsub("^%s+", ""):gsub("%s+$", "")))
    end
  end
end

local function expand(random, name, depth)
  if ("SINLD"):find(name) and random:unit() < 0.03 then
    name = random:pick(TYPES)
  end
  local is_leaf = #branches[name] == 0 or depth <= 0 or depth < 4 and random:unit() < 0.3
  local form = random:pick(is_leaf and leaves[name] or branches[name])
  return name == "W" and form:gsub("_", " "):gsub("↵", "\n") or form:gsub("%$(%u)", function(inner)
    return (expand(random, inner, depth - 1))
  end)
end

local SCRAPS = {
  "{{", "}}", "{%", "%}", "{#", "(", ")", "[", "]", "{", "}", "'", "\\", ",", ":", "|", ".", "*", "**", "=", "-",
  " is ", " in ", " not ", " if ", " else ", "1e999", "9007199254740993", "é", "loop", "ns", "range", "none", "", "",
}

local random_templates = {}

--- A template with correct syntax.
function random_templates.valid(seed)
  local random = new_random(seed)
  return PRELUDE .. expand(random, "X", random:integer(4, 5))
end

--- The same after a few random edits.
function random_templates.damaged(seed)
  local random, pieces = new_random(seed + 1), {}
  for piece in random_templates.valid(seed):sub(#PRELUDE + 1):gmatch("[%w_]*[^%w_]?[\128-\191]*") do
    pieces[#pieces + 1] = piece
  end
  for _ = 1, random:integer(1, 3) do
    local scrap = random:pick(random:unit() < 0.5 and SCRAPS or pieces)
    pieces[random:integer(1, #pieces)] = scrap
  end
  return PRELUDE .. table.concat(pieces)
end

return random_templates
